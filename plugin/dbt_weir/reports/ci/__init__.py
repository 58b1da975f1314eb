"""Findings in the formats that CI systems show."""
