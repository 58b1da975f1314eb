"""`weir baseline`: accepts the findings that a project has today."""
