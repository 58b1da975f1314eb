"""The user's project on one dbt target, as an erasure reads and rebuilds it."""

from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import Any

from msgspec import Struct

from dbt_weir.analysis.facts import Facts
from dbt_weir.bridge.connection import OwnConnection
from dbt_weir.bridge.evidence_collector import EvidenceCollector
from dbt_weir.bridge.parsed import Parsed
from dbt_weir.bridge.patches import has_opted_in
from dbt_weir.bridge.runner import Runner, fresh_copy
from dbt_weir.errors import InputError
from dbt_weir.features.erase.treatment import AGAIN, Obstacle
from dbt_weir.project.model import Node
from dbt_weir.state.erasures.suppression_list import erasure_store
from dbt_weir.state.releases.history import read_history
from dbt_weir.state.releases.records import Release, current
from dbt_weir.state.store import store_of
from dbt_weir.warehouses.relation import Relation

# These are given explicitly, since the environment may set the opposite.
_FLAGS = ("--no-defer", "--no-fail-fast")


class DataTest(Struct, frozen=True):
    name: str
    # Where `store_failures` puts its rows.
    relation: Relation
    parents: tuple[str, ...]


class _UnloggedConnection:
    """It bypasses dbt's log, because a statement may hold digests and an error may quote a row."""

    def __init__(self, connection: OwnConnection) -> None:
        self.query, self.with_client = connection.unlogged, connection.with_client

    def execute(self, sql: str) -> None:
        self.query(sql)


class Target:
    def __init__(self, dbt: Runner) -> None:
        dbt.connection.open()
        self._dbt = dbt
        self.name: str = dbt.config.target_name
        self.schema: str = dbt.config.credentials.schema
        self.connection = _UnloggedConnection(dbt.connection)
        self.store = erasure_store(dbt.config.credentials)
        self.has_opted_in = has_opted_in(dbt.config)
        self.facts = self._analyse()
        self.engine = self.facts.engine
        self.tests = {
            key: DataTest(test.name, self._relation(test), tuple(test.depends_on.nodes))
            for key, test in dbt.manifest.nodes.items()
            if test.resource_type == "test"
        }
        # A disabled node's schema may still hold the table that it built.
        disabled = (node for versions in dbt.manifest.disabled.values() for node in versions)
        self.disabled_relations = [self._relation(node) for node in disabled if getattr(node, "alias", None)]

    def _analyse(self) -> Facts:
        """Compile both branches of each model, and read the sources' columns from the warehouse."""
        collector = EvidenceCollector(self._dbt.config, fresh_copy(self._dbt.manifest))
        collector.limit_to(collector.project.nodes)
        with collector.adapter.connection_named("weir"):
            collector.prepare(collector.project.nodes)
        return Facts(collector.as_seen())

    def _relation(self, node: Any) -> Relation:
        return Relation.parse(str(self._dbt.connection.adapter.Relation.create_from(self._dbt.config, node)))

    def seed_file(self, node_id: str) -> tuple[Path, str]:
        """Return the seed's file and its delimiter."""
        seed, config = self._dbt.manifest.nodes[node_id], self._dbt.config
        # dbt's parse cache keeps the old `root_path` when a project is moved.
        root = config.project_root if seed.package_name == config.project_name else seed.root_path
        return Path(root, seed.original_file_path), seed.config.delimiter

    def history(self, node: Node) -> list[Release]:
        return read_history(self.connection, store_of(node, self.facts.project.adapter), node.id)

    @cached_property
    def _parsed(self) -> Parsed:
        return Parsed(self._dbt)

    def unsafe_to_run(self, node: Node) -> Obstacle | None:
        """Return why running the model now might lose rows, or publish a change other than the erasure."""
        if node.retired:
            return Obstacle("it is retired", f"drop its table, {AGAIN}")
        if node.snapshot:
            return Obstacle("a snapshot's history cannot be rebuilt", f"give it a key column, or drop it, {AGAIN}")
        history = self.history(node)
        if node.materialized not in ("table", "view", "external", "materialized_view"):
            fix = f"run `dbt build --full-refresh --select {node.name}`, {AGAIN}"
            if not history:
                fix += ". weir can see that rebuild only if the model is gated, so first add it to `gate.select`"
            return Obstacle("rebuilding it could lose rows that its parents no longer have", fix)
        release = current(history)
        if release and (release.definition, release.inputs) != self._parsed.hashes(node.id):
            fix = f"run this with the code and --vars of its last build, or build it, {AGAIN}"
            return Obstacle("its code or vars differ from its last release's", fix)
        return None

    def rebuild(self, node_ids: Collection[str]) -> dict[str, str]:
        """Run these models, or store these tests' failures again. Return the error of each that failed."""
        chosen = self._with_dropped_views(node_ids)
        if not chosen:
            return {}
        manifest = fresh_copy(self._dbt.manifest)
        tests = self.tests.keys() & chosen
        for key in tests:
            test = manifest.nodes[key]
            test.config.store_failures, test.config.store_failures_as = True, "table"
            test.relation_name = str(self.tests[key].relation)
        for node in (manifest.nodes[key] for key in chosen):
            if node.config.materialized == "materialized_view" and node.config.full_refresh is None:
                # Otherwise dbt only refreshes it, and its stored query would not filter the people out.
                node.config.full_refresh = True
        command, flag = ("test", "--store-failures") if tests else ("run", "--no-empty")
        try:
            results = self._dbt.invoke_on(manifest, command, chosen, flags=(*_FLAGS, flag))
        except InputError as error:
            return dict.fromkeys(chosen, error.cause)
        done = {key for key, result in results.items() if result.succeeded or result.status == "fail"}
        errors = {key: " ".join(result.error.split()[:40]) for key, result in results.items()}
        return {key: errors.get(key) or "dbt did not run it" for key in chosen if key not in done}

    def _with_dropped_views(self, node_ids: Collection[str]) -> list[str]:
        """Add the views that dbt drops when it builds these nodes, on an engine where it does."""
        nodes, chosen = self.facts.project.nodes, set(node_ids)
        for node in nodes.values() if self.engine.drops_views else ():
            if node.materialized in ("view", "ephemeral", "materialized_view") and chosen.intersection(node.parents):
                chosen.add(node.id)
        return [key for key in sorted(chosen) if key in self.tests or nodes[key].has_table]
