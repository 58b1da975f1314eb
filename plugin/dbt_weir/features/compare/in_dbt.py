"""Reads one target's relations and runs its data tests, without writing anything."""

from collections.abc import Collection
from typing import Any

from dbt_weir.bridge.compat import attached_node
from dbt_weir.bridge.mode import BuildMode, RunKind
from dbt_weir.bridge.runner import Runner, fresh_copy
from dbt_weir.features.compare.fingerprints import kind_of, read_fingerprint
from dbt_weir.features.compare.result import Fingerprint, TargetContents, TestOutcome
from dbt_weir.project.model import Kind
from dbt_weir.warehouses.engine import Operation
from dbt_weir.warehouses.registry import engine_that_can


def read_target(runner: Runner, node_ids: Collection[str]) -> TargetContents:
    project, connection = runner.project, runner.connection
    engine, missing = engine_that_can(Operation.COMPARE, project.adapter), connection.missing_database()
    tables = {
        key: Fingerprint(node=node, error=missing) if missing else read_fingerprint(connection, engine, node)
        for key, node in project.nodes.items()
        if key in node_ids and node.kind is not Kind.SOURCE and node.relations
    }
    declared = {column.data_type for table in tables.values() for column in table.node.columns}
    kinds = {name: kind_of(engine.standard_type(name or "")) for name in declared}
    return TargetContents(runner.config.target_name, tables, _run_data_tests(runner, node_ids), kinds)


def _run_data_tests(runner: Runner, node_ids: Collection[str]) -> dict[str, TestOutcome]:
    """Run the tests that belong to these nodes. No hook runs, and no failure is stored."""
    manifest = fresh_copy(runner.manifest)
    tests = {
        key: node for key, node in manifest.nodes.items() if node.resource_type == "test" and _belongs(node, node_ids)
    }
    for test in tests.values():
        test.config.store_failures, test.config.store_failures_as = False, None
    if missing := runner.connection.missing_database():
        return {key: TestOutcome(test.name, "skipped", error=missing) for key, test in tests.items()}
    flags = ("--no-defer", "--no-fail-fast")
    results = runner.invoke_on(manifest, "test", tests, flags=flags, mode=BuildMode(RunKind.ANALYSIS))
    return {
        key: TestOutcome(test.name, result.status, result.failures, result.error, _counts_rows(test))
        if (result := results.get(key))
        else TestOutcome(test.name, "skipped", error="dbt left it out")
        for key, test in tests.items()
    }


def _counts_rows(test: Any) -> bool:
    return "".join(test.config.fail_calc.lower().split()) == "count(*)"


def _belongs(test: Any, node_ids: Collection[str]) -> bool:
    """A singular test is attached to no node, so it is chosen only if all that it reads is."""
    owner = attached_node(test)
    return all(key in node_ids for key in ([owner] if owner else test.depends_on.nodes))
