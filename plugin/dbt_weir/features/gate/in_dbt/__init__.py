"""The publication gate: a model's own tests run before its new rows become visible, and each attempt is recorded."""
