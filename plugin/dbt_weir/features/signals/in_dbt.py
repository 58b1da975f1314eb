"""Measures a build's recorded models once its last node is done, when an error has no transaction left to end."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from dbt_weir.bridge.connection import AdapterConnection
from dbt_weir.bridge.evidence_collector import EvidenceCollector
from dbt_weir.bridge.messages import describe_crash, say
from dbt_weir.bridge.run_connections import committed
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

_RAN = ("pass", "warn", "fail", "error")


def record_signals(
    survey: EvidenceCollector,
    store_for: Callable[[Node], Store | None],
    releases: Sequence[Release],
    results: Sequence[Any],
) -> None:
    """`results` are dbt's. Each store gets one insert, since on Iceberg each is a commit."""
    nodes = survey.project.nodes
    attempts: dict[str, list[Release]] = {}
    for release in releases:
        if release.outcome is not Outcome.REFUSED and store_for(nodes[release.model]):
            attempts.setdefault(release.model, []).append(release)
    if not attempts:
        return
    profiles = _profiles(survey, attempts)
    by_node = {result.node.unique_id: result for result in results}
    tests = data_tests(survey.manifest)
    by_store: dict[Store | None, list[Measured]] = {}
    for key, batches in attempts.items():
        passed = _test_outcomes(batches, [by_node[test] for test in tests.get(key, ()) if test in by_node])
        run = Measured(
            model=key,
            number=batches[-1].number,
            release=batches[-1].id,
            seconds=round(by_node[key].execution_time, 3) if key in by_node else None,
            tests_run=len(passed),
            tests_passed=sum(passed.values()),
            by_hand=_is_by_hand(survey, nodes[key]),
            cost=survey.spending.last_run(key),
            profile=profiles.get(key, Profile()),
        )
        by_store.setdefault(store_for(nodes[key]), []).append(run)
    for store, runs in by_store.items():
        assert store
        try:
            committed(survey.adapter, partial(append_signals, store=store, runs=runs))
        except QueryError as error:
            say(safe(f"signals are not recorded in {store.schema}: {error}"))


def _is_by_hand(survey: EvidenceCollector, node: Node) -> bool:
    config = survey.config
    return bool(node.incremental and (config.cli_vars.get("weir_start") or getattr(config.args, "EVENT_TIME_START", 0)))


def _test_outcomes(batches: Sequence[Release], later: Sequence[Any]) -> dict[str, bool]:
    """Whether each test that ran, at the gate or after it, passed every time. A warning is no pass."""
    gated = (test for release in batches for test in release.tests if test.verdict is not Verdict.NOT_GATING)
    outcomes = [(test.id, test.verdict.value) for test in gated]
    outcomes += [(result.node.unique_id, str(result.status)) for result in later if str(result.status) in _RAN]
    failed = {test for test, outcome in outcomes if outcome != "pass"}
    return {test: test not in failed for test, _ in outcomes}


def _profiles(survey: EvidenceCollector, attempts: Mapping[str, Sequence[Release]]) -> dict[str, Profile]:
    adapter = survey.project.adapter
    changed = [key for key, batches in attempts.items() if any(one.outcome is Outcome.PUBLISHED for one in batches)]
    found = {key: Profile(note=why) for key in changed if (why := why_not_scanned(survey.project.nodes[key], adapter))}
    # Before the threads start, since the facts are not thread-safe.
    harmless = {key: _harmless(survey, key) for key in changed if key not in found}

    def look(node: Node) -> None:
        try:
            found[node.id] = _profile(survey, node, attempts[node.id], harmless[node.id])
        except Exception as error:
            cause = str(error) if isinstance(error, QueryError) else describe_crash(error)
            found[node.id] = Profile(note=f"its table could not be read: {cause}")

    survey.each(harmless, look)
    return found


def _harmless(survey: EvidenceCollector, node_id: str) -> set[str]:
    node = survey.project.nodes[node_id]
    return shown_times(survey.facts, node_id) if node.event_time or node.partition_by or node.snapshot else set()


def _profile(survey: EvidenceCollector, node: Node, batches: Sequence[Release], harmless: set[str]) -> Profile:
    columns = describe_relation(survey.adapter, survey.config, survey.manifest.nodes[node.id])
    if not columns:
        raise QueryError("its columns cannot be listed")
    window = None if _is_by_hand(survey, node) else batches[0].window
    return profile(
        AdapterConnection(survey.adapter),
        node,
        survey.project.adapter,
        columns,
        rebuilt=batches[0].rebuilt,
        since=window.start if window else None,
        harmless=harmless,
    )
