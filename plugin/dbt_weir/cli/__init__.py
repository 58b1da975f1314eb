"""The weir command: parse, call, print."""
