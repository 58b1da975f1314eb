"""Has dbt compile and run one partition of a model."""
