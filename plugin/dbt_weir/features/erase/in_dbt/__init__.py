"""The parts of an erasure that run inside dbt."""
