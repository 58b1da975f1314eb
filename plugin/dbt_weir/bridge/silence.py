"""Keeps the warehouse's words out of dbt's log."""

import os

from dbt_common.events.event_manager_client import cleanup_event_logger

from dbt_weir.errors import LOG_VARIABLE


def log_flags() -> list[str]:
    """For each dbt command that weir runs. They outrank DBT_LOG_LEVEL_FILE, which a scheduler sets for every job."""
    return ["--log-level", "none", "--log-level-file", "debug" if os.environ.get(LOG_VARIABLE) == "1" else "none"]


def stop_logging() -> None:
    """Until dbt's next command, even if a log was asked for: for a search that is sure to meet personal values."""
    cleanup_event_logger()
