"""The project in the standards that data catalogs read."""
