"""Pure passes over one query. The only user of sqlglot."""
