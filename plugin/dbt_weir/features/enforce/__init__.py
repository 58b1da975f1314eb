"""The checks that run before each model in `dbt build`, and stop it where weir enforces."""
