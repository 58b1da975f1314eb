"""One file per engine: what prunes, what its types are called, and its dry run."""
