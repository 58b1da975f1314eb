"""`weir status`, `weir history`, `weir rejected` and `weir rollback`."""
