"""Event taxonomies, experiments and their metrics. Only a project that declares one imports any of this."""
