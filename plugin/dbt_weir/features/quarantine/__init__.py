"""Finds and records the rows that an incremental model's window left out."""
