"""The bytes that a model's Jinja reads while it is compiled, as when it looks up the newest day of its window."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from dbt_weir.bridge.commit_guard import setting

_sizes: ContextVar[list[int] | None] = ContextVar("weir_lookups", default=None)
# By a model's id and the hash of the SQL that its lookups led to.
_read: dict[tuple[str, int], int] = {}


def compiled(compile_node: Callable[[], Any]) -> Any:
    """Compile a node, and note what its statements read."""
    sizes: list[int] = []
    with setting(_sizes, sizes):
        node = compile_node()
    if sizes:
        _read[node.unique_id, hash(node.compiled_code)] = sum(sizes)
    return node


def note(manager: Any, cursor: Any) -> None:
    """Count a statement that dbt's connection manager has just sent, if this thread is compiling a node."""
    if (sizes := _sizes.get()) is not None:
        # dbt imports this file in every project, and only one that has opted in gets here.
        from dbt_weir.warehouses.registry import engine_for

        if (size := engine_for(manager.TYPE).statement_bytes(cursor)) is not None:
            sizes.append(size)


def read_for(node_id: str, sql: str | None) -> int:
    return _read.get((node_id, hash(sql)), 0)
