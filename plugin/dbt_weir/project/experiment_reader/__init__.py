"""Reads experiments and their metrics from a manifest. Only a project that declares one imports this."""
