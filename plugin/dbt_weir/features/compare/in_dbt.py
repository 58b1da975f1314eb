"""Runs data tests for a command that must write nothing."""

from collections.abc import Collection
from typing import Any

from dbt_weir.bridge.mode import BuildMode, RunKind
from dbt_weir.bridge.runner import Runner, fresh_copy
from dbt_weir.features.compare.survey import TestOutcome


def run_data_tests(runner: Runner, node_ids: Collection[str]) -> dict[str, TestOutcome]:
    """Those that belong to these nodes. No hook runs, and no failure is stored."""
    manifest = fresh_copy(runner.manifest)
    manifest.nodes = {key: node for key, node in manifest.nodes.items() if node.resource_type != "operation"}
    tests = {key: node for key, node in manifest.nodes.items() if node.resource_type == "test" and _of(node, node_ids)}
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


def _of(test: Any, node_ids: Collection[str]) -> bool:
    """A singular test has no owner, and belongs to all that it reads together."""
    owner = getattr(test, "attached_node", None)
    return all(key in node_ids for key in ([owner] if owner else test.depends_on.nodes))
