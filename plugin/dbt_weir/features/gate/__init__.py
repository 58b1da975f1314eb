"""The parts of the publication gate that need no dbt."""
