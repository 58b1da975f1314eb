"""`weir compare`: whether two targets hold the same warehouse."""
