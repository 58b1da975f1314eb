"""Changes to what the project declares in YAML and in config: settings, tests, versions, events and metrics."""
