"""Keeps the warehouse's errors, which may quote personal values, out of dbt's log."""

import os

from dbt_common.events.event_manager_client import cleanup_event_logger

from dbt_weir.errors import LOG_VARIABLE


def log_flags() -> list[str]:
    """Return the flags for a dbt command that weir runs. They outrank a scheduler's DBT_LOG_LEVEL_FILE."""
    return ["--log-level", "none", "--log-level-file", "debug" if os.environ.get(LOG_VARIABLE) == "1" else "none"]


def stop_logging() -> None:
    """Log nothing until dbt's next command, even if a log was asked for, because personal values are coming."""
    cleanup_event_logger()
