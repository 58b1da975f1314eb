"""The publication gate: a model's tests run before readers can see its new rows, and each attempt is recorded."""
