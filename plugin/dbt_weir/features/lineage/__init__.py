"""`weir lineage`."""
