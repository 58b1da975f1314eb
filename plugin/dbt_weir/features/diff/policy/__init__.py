"""Changes to what the project demands of itself. One that loosens those demands needs a reviewer."""
