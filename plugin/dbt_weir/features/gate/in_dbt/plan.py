"""Decides how one run of a model is gated, and which of its tests run before the commit and which after it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from dbt_weir.bridge.compat import Batch, current_batch
from dbt_weir.features.gate.in_dbt.context import ErasureTest, GateContext
from dbt_weir.features.gate.in_dbt.group import CANNOT_BE_TAKEN_BACK
from dbt_weir.features.gate.in_dbt.post_hooks import may_change_rows, surely_change_rows
from dbt_weir.features.gate.in_dbt.scope import GateTest
from dbt_weir.features.gate.in_dbt.strategies import choose_strategy
from dbt_weir.project.model import Node
from dbt_weir.state.releases.records import STAYS_ERASED, GateStrategy, Release, TestResult, Verdict


@dataclass(frozen=True)
class ModelRun:
    """One call of dbt's runner: for a model, for a microbatch model as a whole, or for one of its batches."""

    runner: Any
    # The model as dbt has it, and as weir has it.
    model: Any
    node: Node

    @property
    def batch(self) -> Batch | None:
        return current_batch(self.runner)


@dataclass(frozen=True)
class Plan:
    # What is known of the attempt beforehand. It lists the tests that cannot run before the commit as not gating.
    release: Release
    before_commit: Sequence[GateTest]
    after_commit: Sequence[GateTest]
    erasure_test: ErasureTest | None
    # Whether to keep a copy of the release.
    keep: bool


def plan_attempt(gate: GateContext, run: ModelRun, release: Release, erasure_test: ErasureTest | None) -> Plan:
    node, backfill = run.node, gate.mode.backfill
    strategy, why_not = choose_strategy(gate, node, run.model, rebuilt=release.rebuilt)
    before, after, not_gating = _sort_tests(gate, run, strategy, why_not)
    if erasure_test and (reason := why_not or _overridden(gate, node, STAYS_ERASED)):
        erasure_test = None
        not_gating.append(TestResult(STAYS_ERASED, STAYS_ERASED, Verdict.NOT_GATING, note=reason))
    # A stage is not worth its cost where there is nothing to test.
    if strategy is GateStrategy.STAGE and not (before or erasure_test or gate.mode.is_try or backfill):
        strategy = GateStrategy.NONE
    is_last = not run.batch or run.runner.batch_idx == len(run.runner.batches) - 1
    keep = bool(node.monitoring.keep_releases) and not node.is_inlined and is_last and (not backfill or backfill.keep)
    return Plan(
        replace(release, strategy=strategy, note=why_not, tests=tuple(not_gating)), before, after, erasure_test, keep
    )


def _sort_tests(
    gate: GateContext, run: ModelRun, strategy: GateStrategy, why_not: str
) -> tuple[list[GateTest], list[GateTest], list[TestResult]]:
    """Return the tests to run before the commit, those to run after it, and results for those left out."""
    node, nodes, is_staged = run.node, gate.collector.project.nodes, strategy is GateStrategy.STAGE
    # The tests that run before the commit do not see what these hooks do, so they may have to run again afterwards.
    late_hooks = [hook for hook in run.model.config.post_hook if is_staged or not hook.transaction]
    run_again = gate.can_take_back and may_change_rows(gate.collector, late_hooks)
    # `weir try` does not run such a hook, so it cannot say how the tests would end.
    can_wait = gate.mode.is_try or (run_again and is_staged and node.materialized not in CANNOT_BE_TAKEN_BACK)
    if can_wait and surely_change_rows(gate.collector, late_hooks):
        why_not = "must see what a post-hook does to the table"
    before, after, not_gating = [], [], []
    for test in gate.scope.tests_of(node.id):
        overrides = (_overridden(gate, nodes[key], test.name) for key in sorted(test.models))
        never_gates = test.why_not_gating or next(filter(None, overrides), "")
        not_yet = never_gates or why_not or gate.scope.why_not_yet(node, test, gate.pending)
        if not not_yet and run.batch and gate.can_take_back and test.needs_all_rows_of(node.id):
            not_yet = "needs all the batches"
        if not_yet:
            not_gating.append(test.not_gating(not_yet))
        else:
            before.append(test)
        if (not_yet or run_again) and not never_gates:
            after.append(test)
    return before, after, not_gating


def _overridden(gate: GateContext, node: Node, test_name: str) -> str | None:
    reason = gate.checks.overrides(node, f"gate/{test_name}")
    return reason and f"was overridden: {reason}"
