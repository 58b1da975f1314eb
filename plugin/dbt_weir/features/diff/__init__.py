"""`weir diff` and `weir impact`: what a change breaks, and whom it affects."""
