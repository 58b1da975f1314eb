"""The commands that work with the record of releases: `weir status`, `history`, `rejected` and `rollback`."""
