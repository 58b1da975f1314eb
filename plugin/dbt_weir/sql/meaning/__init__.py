"""Fingerprints of what a query means. Equal fingerprints prove equal results. Different ones prove nothing."""
