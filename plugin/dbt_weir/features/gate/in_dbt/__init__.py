"""The part of the gate that runs inside dbt. Start with publisher.py."""
