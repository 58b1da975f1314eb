"""The tables and files that weir stores, with their versions and migrations."""
