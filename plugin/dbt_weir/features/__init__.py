"""One folder for each feature. A feature imports another only where pyproject.toml names the pair."""
