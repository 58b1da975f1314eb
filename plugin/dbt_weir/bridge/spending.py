"""The costs that one command tracks: shared budgets, each model's recent runs, and tables that no model owns."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from dbt_weir.analysis.costs import known_bytes
from dbt_weir.bridge.compat import attached_node
from dbt_weir.bridge.schemas import table_key
from dbt_weir.errors import InputError
from dbt_weir.project.artifacts import read_catalog
from dbt_weir.project.costs import stored_bytes
from dbt_weir.project.evidence import Entry, Evidence, with_entry, with_history
from dbt_weir.project.model import Node, Project, Run
from dbt_weir.warehouses.connection import Estimate

_RUNS_KEPT = 30


def with_past(project: Project, evidence: Evidence, folder: Path) -> Project:
    """Return the project with the history and the table sizes that an audit of the same folder would have."""
    project = with_history(project, evidence)
    with suppress(InputError):
        catalog = read_catalog(folder / "catalog.json")
        tables = {**catalog.nodes, **(catalog.sources or {})}
        nodes = {
            key: replace(node, stored_bytes=stored_bytes(tables.get(key), node.relations))
            for key, node in project.nodes.items()
        }
        return replace(project, nodes=nodes)
    return project


class Spending:
    """Call `beside` under the collector's lock. The methods that threads share otherwise change only one key."""

    def __init__(self, target: str) -> None:
        self._target = target
        # The models of this build that share a budget and were not stopped.
        self.running: dict[str, Node] = {}
        # The models that share a budget and are not selected, with their saved estimates.
        self.outside: dict[str, Node] = {}
        self._runs: dict[str, Run] = {}
        self.orphans: tuple[str, ...] | None = None

    def recall(self, project: Project, saved: Mapping[str, Entry], selected: Collection[str]) -> None:
        for node in project.nodes.values():
            if node.totals and node.id not in selected:
                entry = saved.get(node.id)
                if entry and entry.cost and entry.cost.target == self._target:
                    self.outside[node.id] = with_entry(node, entry)
                else:
                    self.outside[node.id] = replace(node, cost=None)

    def beside(self, node: Node) -> tuple[list[Node], list[Node]]:
        """Count the model in the running totals. Return the other models of this build, and those outside it."""
        if not node.totals:
            return [], []
        self.running.pop(node.id, None)
        together = list(self.running.values())
        self.running[node.id] = node
        return together, list(self.outside.values())

    def ran(self, node: Node, estimate: Estimate | None, actual: int | None, *, rebuild: bool) -> None:
        sizes = known_bytes(estimate), actual
        if sizes != (None, None) and not node.is_inlined:
            self._runs[node.id] = Run(datetime.now(timezone.utc), self._target, rebuild, *sizes)

    def last_run(self, node_id: str) -> Run | None:
        return self._runs.get(node_id)

    def added_to(self, evidence: Evidence, known: Collection[str]) -> Evidence:
        history = {key: runs for key, runs in evidence.history.items() if key in known}
        for node_id, run in self._runs.items():
            earlier = history.get(node_id, ())
            same = [each for each in earlier if each.target == run.target]
            history[node_id] = (*(each for each in earlier if each.target != run.target), *[*same, run][-_RUNS_KEPT:])
        return replace(evidence, history=history, orphans=evidence.orphans if self.orphans is None else self.orphans)


def data_tests(manifest: Any) -> Mapping[str, list[str]]:
    """Return each model's tests. A test of several models goes to the one that declares it, or else to the last."""
    found = defaultdict(list)
    for test_id, test in manifest.nodes.items():
        if test.resource_type == "test" and test.depends_on.nodes:
            found[attached_node(test) or test.depends_on.nodes[-1]].append(test_id)
    return found


def find_orphans(adapter: Any, manifest: Any) -> tuple[str, ...]:
    """Return the tables and views in the schemas of the project's models that no node of the project names."""
    disabled = [node for nodes in manifest.disabled.values() for node in nodes if hasattr(node, "relation_name")]
    owned = {
        name for node in (*manifest.nodes.values(), *manifest.sources.values(), *disabled) for name in _names(node)
    }
    stored = [node for node in manifest.nodes.values() if node.is_refable and not node.is_ephemeral_model]
    schemas = {(node.database, node.schema) for node in stored if not getattr(node, "is_external_node", False)}
    found = {
        ".".join(filter(None, (database, schema, relation.identifier)))
        for database, schema in schemas
        for relation in adapter.list_relations(database, schema)
        if table_key(database, schema, relation.identifier) not in owned
    }
    return tuple(sorted(found))


def _names(node: Any) -> Iterator[tuple[str, ...]]:
    if not getattr(node, "is_ephemeral_model", False):
        yield table_key(node.database, node.schema, node.identifier)
    if getattr(node, "is_latest_version", False):
        # The view that points at a model's latest version.
        yield table_key(node.database, node.schema, node.name)
