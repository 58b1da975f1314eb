"""The entry point that dbt loads. It connects the features to the patches in bridge/."""
