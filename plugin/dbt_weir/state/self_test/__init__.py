"""Tries an operation on a few rows in a scratch schema, to show that it works in the user's own warehouse."""
