"""Reads an experiment from the warehouse, for its decision memo. It writes nothing."""
