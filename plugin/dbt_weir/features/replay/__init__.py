"""`weir replay`: builds the incremental models delivery by delivery in a scratch area, and compares."""
