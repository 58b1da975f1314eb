from dbt_weir.bridge.connection import ThreadConnection, committed, has_transactions, start_afresh

__all__ = ["ThreadConnection", "committed", "has_transactions", "start_afresh"]
