"""`weir cost`."""
