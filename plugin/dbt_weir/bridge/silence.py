"""Keeps the warehouse's words out of dbt's log."""

from dbt_common.events.event_manager_client import cleanup_event_logger


def stop_logging() -> None:
    """An adapter logs each error in full, and an error may quote a row. dbt's next command starts its log again."""
    cleanup_event_logger()
