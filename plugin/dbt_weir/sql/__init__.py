"""Analyses of a single query, with no side effects. This is the only package that uses sqlglot."""
