"""Measures a build's recorded models after its last node, so that an error cannot roll back a model's transaction."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from dbt_weir.bridge.compat import flag
from dbt_weir.bridge.connection import AdapterConnection, committed
from dbt_weir.bridge.evidence_collector import EvidenceCollector
from dbt_weir.bridge.messages import describe_crash, say
from dbt_weir.bridge.schemas import describe_relation
from dbt_weir.bridge.spending import data_tests
from dbt_weir.features.signals.profile import profile, why_not_scanned
from dbt_weir.features.signals.records import Measured, Profile, append_signals
from dbt_weir.project.model import Node
from dbt_weir.reports.masking import shown_times
from dbt_weir.reports.terminal import safe
from dbt_weir.state.releases.records import Outcome, Release, Verdict
from dbt_weir.state.store import Store
from dbt_weir.warehouses.connection import QueryError
from dbt_weir.warehouses.registry import engine_for

_RAN = ("pass", "warn", "fail", "error")


def record_signals(
    collector: EvidenceCollector,
    store_for: Callable[[Node], Store | None],
    releases: Sequence[Release],
    results: Sequence[Any],
) -> None:
    """`results` are dbt's. `store_for` gives None for a model whose attempts are not recorded."""
    nodes = collector.project.nodes
    stores = {release.model: store for release in releases if (store := store_for(nodes[release.model]))}
    attempts: dict[str, list[Release]] = {}
    for release in releases:
        if release.model in stores and release.outcome is not Outcome.REFUSED:
            attempts.setdefault(release.model, []).append(release)
    if not attempts:
        return
    profiles = _profiles(collector, attempts)
    by_node = {result.node.unique_id: result for result in results}
    tests = data_tests(collector.manifest)
    by_store: dict[Store, list[Measured]] = {}
    for key, batches in attempts.items():
        passed = _test_outcomes(batches, [by_node[test] for test in tests.get(key, ()) if test in by_node])
        run = Measured(
            model=key,
            number=batches[-1].number,
            release=batches[-1].id,
            seconds=round(by_node[key].execution_time, 3) if key in by_node else None,
            tests_run=len(passed),
            tests_passed=sum(passed.values()),
            by_hand=_is_by_hand(collector, nodes[key]),
            cost=collector.spending.last_run(key),
            profile=profiles.get(key, Profile()),
        )
        by_store.setdefault(stores[key], []).append(run)
    # A store's runs are inserted together, because on Iceberg each insert is a commit.
    for store, runs in by_store.items():
        try:
            committed(collector.adapter, partial(append_signals, store=store, runs=runs))
        except QueryError as error:
            say(safe(f"signals are not recorded in {store.schema}: {error}"))


def _is_by_hand(collector: EvidenceCollector, node: Node) -> bool:
    config = collector.config
    return bool(node.incremental and (config.cli_vars.get("weir_start") or flag(config, "event_time_start")))


def _test_outcomes(batches: Sequence[Release], later: Sequence[Any]) -> dict[str, bool]:
    """Whether each test that ran, at the gate or after it, passed every time. A warning is not a pass."""
    gated = (test for release in batches for test in release.tests if test.verdict is not Verdict.NOT_GATING)
    outcomes = [(test.id, test.verdict.value) for test in gated]
    outcomes += [(result.node.unique_id, str(result.status)) for result in later if str(result.status) in _RAN]
    failed = {test for test, outcome in outcomes if outcome != "pass"}
    return {test: test not in failed for test, _ in outcomes}


def _profiles(collector: EvidenceCollector, attempts: Mapping[str, Sequence[Release]]) -> dict[str, Profile]:
    engine, nodes = engine_for(collector.project.adapter), collector.project.nodes
    changed = [key for key, batches in attempts.items() if any(one.outcome is Outcome.PUBLISHED for one in batches)]
    found = {key: Profile(note=why) for key in changed if (why := why_not_scanned(nodes[key], engine))}
    # The facts are not thread-safe, so they are asked before the threads start.
    shown = {key: shown_times(collector.facts, key) for key in changed if key not in found}

    def measure(node: Node) -> None:
        first, connection = attempts[node.id][0], AdapterConnection(collector.adapter)
        since = first.window.start if first.window and not _is_by_hand(collector, node) else None
        try:
            columns = describe_relation(collector.adapter, collector.config, collector.manifest.nodes[node.id])
            if not columns:
                raise QueryError("its columns cannot be listed")
            found[node.id] = profile(
                connection, node, engine, columns, rebuilt=first.rebuilt, since=since, shown=shown[node.id]
            )
        except Exception as error:
            cause = str(error) if isinstance(error, QueryError) else describe_crash(error)
            found[node.id] = Profile(note=f"its table could not be read: {cause}")

    collector.each(shown, measure)
    return found
