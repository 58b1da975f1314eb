"""What differs between two states of a project, by meaning, and whom that affects."""
