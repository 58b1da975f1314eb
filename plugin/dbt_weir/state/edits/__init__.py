"""Changes to a user's own files."""
