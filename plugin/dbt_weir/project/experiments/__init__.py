"""The types of event taxonomies and experiments."""
