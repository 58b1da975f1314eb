"""The only importer of dbt."""
