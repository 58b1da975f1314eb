"""`weir doctor`: which operations work in the user's own warehouse, with their own role."""
