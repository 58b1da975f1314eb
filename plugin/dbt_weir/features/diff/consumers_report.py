"""What a change or a column affects: by name, with owners, and as a selector for dbt."""

import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from dbt_weir.project.consumers import Consumer
from dbt_weir.project.model import Kind, Node
from dbt_weir.reports.json import encode
from dbt_weir.reports.terminal import count, safe, some, table

_TESTS = ("test", "unit_test")


class Directory:
    """`gone` has the nodes that only the base has."""

    def __init__(self, nodes: Mapping[str, Node], consumers: Mapping[str, Consumer], gone: Mapping[str, Node]) -> None:
        self._nodes = nodes
        self._all: dict[str, Node | Consumer] = {**gone, **consumers, **nodes}

    def name(self, key: str) -> str:
        return self._all[key].name if key in self._all else key

    def owner(self, key: str) -> str | None:
        return self._all[key].owner if key in self._all else None

    def subject(self, node: str, column: str | None) -> str:
        return ".".join(filter(None, (self.name(node), column)))

    def owners(self, keys: Iterable[str]) -> dict[str, str]:
        return {key: owner for key in keys if (owner := self.owner(key))}

    def selector(self, keys: Iterable[str]) -> str:
        """dbt runs a selected node's tests with it."""
        nodes = (self._nodes[key] for key in dict.fromkeys(keys) if key in self._nodes)
        return " ".join(f"source:{node.name}" if node.kind is Kind.SOURCE else node.name for node in nodes)

    def command(self, keys: Iterable[str]) -> str | None:
        selector = self.selector(keys)
        return f"dbt build --select {' '.join(map(shlex.quote, selector.split()))}" if selector else None

    def summary(self, keys: Sequence[str]) -> str:
        """`a, b; exposure x (sales); 4 tests`"""
        parts = [some([self._owned(key) for key in keys if key in self._nodes])]
        others = [key for key in keys if key not in self._nodes and kind_of(key) not in _TESTS]
        parts.append(some([f"{kind_of(key).replace('_', ' ')} {self._owned(key)}" for key in others]))
        tests = sum(kind_of(key) in _TESTS for key in keys)
        return "; ".join(filter(None, [*parts, count(tests, "test") if tests else ""]))

    def _owned(self, key: str) -> str:
        owner = self.owner(key)
        return f"{self.name(key)} ({owner})" if owner else self.name(key)


def kind_of(key: str) -> str:
    return key.partition(".")[0]


def impact_json(directory: Directory, nodes: Sequence[str], column: str | None, affected: Sequence[str]) -> bytes:
    fields: dict[str, Any] = {"nodes": nodes, "column": column, "affected": affected}
    return encode({**fields, "owners": directory.owners(affected), "selector": directory.selector([*nodes, *affected])})


def format_impact(directory: Directory, nodes: Sequence[str], column: str | None, affected: Sequence[str]) -> str:
    return "\n".join(_impact_lines(directory, nodes, column, affected))


def _impact_lines(
    directory: Directory, nodes: Sequence[str], column: str | None, affected: Sequence[str]
) -> Iterator[str]:
    subject = safe(" or ".join(directory.subject(node, column) for node in nodes))
    if not affected:
        yield f"Nothing in the project reads {subject}."
        return
    yield f"A change to {subject} affects:"
    yield from table([[kind_of(key), directory.name(key), directory.owner(key) or ""] for key in affected], "  ")
    yield ""
    yield safe(f"Retest with: {directory.command([*nodes, *affected])}")
