"""Governance for dbt. dbt imports this module in every project, so it must stay light."""

__version__ = "0.1.0"
