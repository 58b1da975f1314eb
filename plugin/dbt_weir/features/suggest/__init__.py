"""Drafts of what a project has not declared yet."""
