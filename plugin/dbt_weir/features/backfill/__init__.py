"""Rebuilds a stretch of dates, one partition at a time."""
