"""`weir pii --scan`: personal values in a sample of the columns that have no tag."""
