"""The two states that are compared: the base (before the change) and the head (after it)."""
