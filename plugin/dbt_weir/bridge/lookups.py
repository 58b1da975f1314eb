"""What a model's Jinja reads while it is compiled, such as the newest day of its window. Only Trino tells."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

_sizes: ContextVar[list[int] | None] = ContextVar("weir_lookups", default=None)
# By a model's id and the hash of the SQL that its lookups led to.
_read: dict[tuple[str, int], int] = {}


def compiled(compile_node: Callable[[], Any]) -> Any:
    """Compile a node, and note what its statements read meanwhile."""
    sizes: list[int] = []
    token = _sizes.set(sizes)
    try:
        node = compile_node()
    finally:
        _sizes.reset(token)
    if sizes:
        _read[node.unique_id, hash(node.compiled_code)] = sum(sizes)
    return node


def note(cursor: Any) -> None:
    if (sizes := _sizes.get()) is not None:
        statistics = getattr(getattr(cursor, "_cursor", None), "stats", None)
        if isinstance(statistics, dict):
            sizes.append(statistics.get("physicalInputBytes") or 0)


def read_for(node_id: str, sql: str | None) -> int:
    return _read.get((node_id, hash(sql)), 0)
