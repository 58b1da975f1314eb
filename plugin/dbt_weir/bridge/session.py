from dbt_weir.bridge.connection import OwnConnection

__all__ = ["OwnConnection"]
