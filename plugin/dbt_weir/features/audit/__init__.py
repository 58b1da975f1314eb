"""`weir audit`."""
