"""What the warehouse remembers of each attempt to publish a model: its record, its kept copy and its rejected rows."""
