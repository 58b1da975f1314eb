"""The parts of a replay that run inside dbt."""
