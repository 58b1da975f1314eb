"""Artifacts and weir.yml, read into one typed, immutable Project."""
