"""Governance for dbt. dbt imports this module in every project, so it must stay light."""

from importlib import import_module

__version__ = "0.1.0"


def __getattr__(name: str) -> object:
    # Only dbt asks for `plugins`, so `weir audit` never pays for importing it.
    if name == "plugins":
        return [import_module("dbt_weir.dbt_plugin").WeirPlugin]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
