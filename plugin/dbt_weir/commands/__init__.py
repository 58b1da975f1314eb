"""The flags and the output that the commands share."""
