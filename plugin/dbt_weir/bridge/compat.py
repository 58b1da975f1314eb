"""The names that the rest of weir takes from dbt, and what differs between dbt's releases and between its commands."""

from collections import ChainMap
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from dbt.adapters import factory
from dbt.adapters.factory import get_adapter, get_adapter_package_names
from dbt.artifacts.resources.v1.config import Hook
from dbt.artifacts.schemas.batch_results import BatchResults
from dbt.artifacts.schemas.results import RunStatus, TestStatus
from dbt.artifacts.schemas.run import RunResult
from dbt.context import base
from dbt.contracts.state import PreviousState
from dbt.exceptions import FailFastError
from dbt.materializations.incremental.microbatch import MicrobatchBuilder
from dbt.task.test import TestRunner
from dbt_common.context import get_invocation_context
from dbt_common.exceptions import DbtRuntimeError
from dbt_common.invocation import get_invocation_id

__all__ = [
    "BatchResults",
    "DbtRuntimeError",
    "FailFastError",
    "Hook",
    "MicrobatchBuilder",
    "PreviousState",
    "RunResult",
    "RunStatus",
    "TestRunner",
    "TestStatus",
    "get_adapter",
    "get_adapter_package_names",
    "get_invocation_id",
]

# The start and the end of one batch of a microbatch model.
Batch = tuple[datetime, datetime]


def get_adapter_by_type(adapter_type: str) -> Any:
    return factory.get_adapter_by_type(adapter_type)  # type: ignore[no-untyped-call]


def environment_variable(name: str) -> str:
    """Read the environment as dbt's `env_var` does. A variable that is not set is empty."""
    return get_invocation_context().env.get(name, "")


def flag(config: Any, name: str, default: Any = None) -> Any:
    """Return a flag such as "full_refresh". Each dbt command has only the flags that it takes."""
    return getattr(config.args, name.upper(), default)


def attached_node(test: Any) -> str | None:
    """Return the node on which a generic test is declared. A singular test has none."""
    return getattr(test, "attached_node", None)


def current_batch(runner: Any) -> Batch | None:
    """Return the batch that this runner of dbt's builds, if it builds a single batch."""
    return runner.batches[runner.batch_idx] if hasattr(runner, "batch_idx") else None


def starts_batches(runner: Any) -> bool:
    """Return whether this runner stands for a whole microbatch model, and starts a runner for each batch."""
    return hasattr(runner, "get_batches")


def jinja_modules() -> dict[str, Any]:
    """Return what macros see as `modules`. It is looked up on each call, because patches.py wraps it."""
    return base.get_context_modules()


def override_macros(context: dict[str, Any], macros: Mapping[str, object]) -> None:
    """Replace some of dbt's own macros in one node's Jinja context, also where they are called as `dbt.NAME`."""
    context.update(macros)
    # From dbt 1.12 every model shares this namespace, so it must not be written to.
    context["dbt"] = ChainMap(dict(macros), context["dbt"])
