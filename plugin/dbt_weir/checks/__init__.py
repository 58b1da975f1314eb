"""One file per check. A rule is a small function from facts to problems."""
