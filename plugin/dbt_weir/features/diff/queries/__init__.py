"""Changes to what the SQL produces: its columns, their types and values, and its rows."""
