"""`weir init`: adds weir to a dbt project."""
