"""Fingerprints of what a query means. Equal ones prove equal results; different ones prove nothing."""
