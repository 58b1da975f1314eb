"""Models that are published together or not at all, since a test can judge them only once they are committed.

Each is saved first, and is recorded as unsettled. When the last is done, they are all confirmed or taken back.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from threading import Lock
from typing import Any

from msgspec.structs import replace

from dbt_weir.bridge.compat import RunStatus, TestStatus
from dbt_weir.bridge.evidence_collector import EvidenceCollector
from dbt_weir.bridge.messages import WeirError, say
from dbt_weir.bridge.run_connections import committed
from dbt_weir.features.gate import messages as wording
from dbt_weir.features.gate import undo
from dbt_weir.features.gate.in_dbt.archive import Archive
from dbt_weir.features.gate.in_dbt.gate_tests import examine
from dbt_weir.features.gate.in_dbt.lost_views import LostViews
from dbt_weir.features.gate.in_dbt.post_hooks import PostHooks
from dbt_weir.features.gate.in_dbt.scope import GateTest, Scope
from dbt_weir.project.model import Node
from dbt_weir.reports.rejected_rows import RejectedRow
from dbt_weir.state.releases.records import CHANGE_THE_TABLE, Outcome, Release, TestResult, Verdict
from dbt_weir.warehouses.connection import QueryError

# What they write is not all in their relation, or is in one that takes no rows.
CANNOT_BE_TAKEN_BACK = ("external", "materialized_view", "table_function")
_SHIPPED = ("table", "view", "incremental", "snapshot")


@dataclass(frozen=True)
class Shared:
    """What the groups of one run have in common."""

    survey: EvidenceCollector
    archive: Archive
    scope: Scope
    # By model, this run's attempts.
    releases: dict[str, list[Release]]
    # dbt's result of each test that it need not run again.
    passes: dict[str, Any]
    # The nodes that dbt has yet to finish or skip.
    pending: set[str]
    views: LostViews


@dataclass
class _Change:
    node: Node
    hooks: PostHooks
    tests: dict[str, GateTest] = field(default_factory=dict)
    # None if it cannot be taken back.
    saved: undo.Saved | None = None
    # Its table may change before the gate is reached, so a rollback would not be enough.
    written_early: bool = False

    @property
    def was_a_view(self) -> bool:
        return bool(self.saved and self.saved.definition and not self.saved.copy)


class Group:
    """Thread-safe."""

    def __init__(self, shared: Shared, node_ids: Iterable[str]) -> None:
        self._shared, self._adapter, self._lock = shared, shared.survey.adapter, Lock()
        self._pending = set(node_ids)
        self._is_one_model = len(self._pending) == 1
        self._changes: dict[str, _Change] = {}
        # What each test says of the tables as they now are, and the rows that failed it.
        self._verdicts: dict[str, TestResult] = {}
        self._rows: list[RejectedRow] = []
        self._results: dict[str, Any] = {}

    def save_early(self, node: Node, model: Any) -> None:
        """Save a model whose pre-hook or Jinja is about to write to its table outside the transaction."""
        if node.materialized not in CANNOT_BE_TAKEN_BACK:
            self.admit(node, model, (), (), always=True)
            self._changes[node.id].written_early = True

    def admit(
        self, node: Node, model: Any, now: Sequence[GateTest], later: Sequence[GateTest], *, always: bool = False
    ) -> PostHooks | None:
        """Save the model if it may have to be taken back, and return its hooks. `now` are run before it commits."""
        with self._lock:
            change = self._changes.get(node.id)
            is_new = change is None
            if change is None:
                if not (later or always) and self._has_the_last_word(node, now):
                    return None
                if node.materialized in CANNOT_BE_TAKEN_BACK and self._failed():
                    raise WeirError(wording.not_written(node, self._failed()))
                change = self._changes[node.id] = _Change(node, PostHooks(self._shared.survey, model, provisional=True))
            change.tests.update({one.id: one for one in (*now, *later)})
        try:
            if is_new and node.materialized not in CANNOT_BE_TAKEN_BACK:
                change.saved = self._save(node)
        except QueryError as error:
            with self._lock:
                del self._changes[node.id]
            raise WeirError(wording.not_saved(node, str(error))) from None
        return change.hooks

    def _has_the_last_word(self, node: Node, now: Sequence[GateTest]) -> bool:
        """Whether nothing is left to go wrong once the model has passed its own gate, so that it needs no copy."""
        if self._is_one_model:
            return True
        if self._pending != {node.id} or self._shared.survey.branches.is_batched(node.id):
            return False
        self._judge(one for one in self._open_tests() if node.id not in one.reads)
        return not self._failed() and {one.id for one in self._open_tests()} <= {one.id for one in now}

    def _save(self, node: Node) -> undo.Saved | None:
        save = partial(undo.save, node=node, adapter=self._adapter.type())
        store, beside = undo.places_for_copy(node, self._adapter.type())
        try:
            saved = committed(self._adapter, partial(save, place=store))
        except QueryError:
            saved = committed(self._adapter, partial(save, place=beside))
        # The view of a custom materialization may read tables that it has changed too.
        is_opaque = saved and saved.definition and not saved.copy and node.materialized not in _SHIPPED
        return None if is_opaque else saved

    def attempted(self, release: Release, rows: Sequence[RejectedRow], final: Collection[str]) -> None:
        """Note what the gate's tests found. Only those in `final` saw the table as the model left it."""
        several = {one.id for one in self._shared.scope.tests_of(release.model) if len(one.models) > 1}
        with self._lock:
            for result in release.tests:
                passed = result.verdict in (Verdict.PASS, Verdict.WARN) and release.outcome is Outcome.PUBLISHED
                if (result.bars and result.id in several) or (passed and result.id in final):
                    known = self._verdicts.get(result.id)
                    self._verdicts[result.id] = known if known and known.bars else result
            self._rows += [row for row in rows if row.test in several]

    def finished(self, result: Any) -> bool:
        """Take dbt's result for one of its nodes. Return whether that was the last."""
        with self._lock:
            self._results[result.node.unique_id] = result
            self._pending.discard(result.node.unique_id)
            return not self._pending

    def settle(self) -> list[Any]:
        """Confirm or take back each model. Return dbt's results of those that now count as failed."""
        if not self._changes:
            return []
        with self._lock, self._adapter.connection_named("weir"):
            errors: dict[str, str] = {}
            for change in [change for change in self._changes.values() if not self._has_changed(change)]:
                del self._changes[change.node.id]
                if not change.written_early:
                    self._drop_copy(change)
                elif trouble := self._restore(change):
                    errors[change.node.id] = wording.taken_back(change.node, "its run failed", (), trouble)
                self._forget_passes([change.node.id] if change.written_early else [])
            # Taking a model back changes what the other tests that read it would say.
            while doomed := self._doomed():
                # A table may have a foreign key to its parent's new rows, and a view needs its parent's old columns.
                views = [key for key in doomed if self._changes[key].was_a_view]
                for key in [*(key for key in reversed(doomed) if key not in views), *views]:
                    errors[key] = self._take_back(self._changes.pop(key), doomed[key])
                self._shared.views.put_back(doomed, self._shared.pending)
                self._forget_passes(doomed.keys())
            for key in list(self._changes):
                errors.update(self._confirm(self._changes.pop(key)))
            for key, message in errors.items():
                say(message, error=True)
                if result := self._results.get(key):
                    # With no batches on record, `dbt retry` redoes them all.
                    result.status, result.message, result.batch_results = RunStatus.Error, message, None
            return [self._results[key] for key in errors if key in self._results]

    def _has_changed(self, change: _Change) -> bool:
        """A model that is not recorded may have committed, whatever its result."""
        releases = self._shared.releases.get(change.node.id)
        if releases is None:
            return not change.written_early
        return any(release.outcome in CHANGE_THE_TABLE for release in releases)

    def _open_tests(self) -> list[GateTest]:
        tests = {key: one for change in self._changes.values() for key, one in change.tests.items()}
        return [one for key, one in tests.items() if key not in self._verdicts]

    def _failed(self) -> list[TestResult]:
        return [result for result in self._verdicts.values() if result.bars]

    def _judge(self, tests: Iterable[GateTest]) -> None:
        survey, scope = self._shared.survey, self._shared.scope
        for one in list(tests):
            nodes = (survey.project.nodes[key] for key in sorted(one.reads))
            if missing := {node.id: node.name for node in nodes if not scope.exists(node)}:
                # A model with no table has no rows that its own test could fail.
                verdict = Verdict.NOT_GATING if one.declared_on in missing else Verdict.ERROR
                note = f"needs {missing[min(missing)]}, which was not built"
                self._verdicts[one.id] = TestResult(one.id, one.test.name, verdict, note=note)
                continue
            exam = examine(survey, one.test, min(one.models))
            self._verdicts[one.id] = exam.results[0]
            self._rows += exam.rejected_rows()
            self._shared.passes.update(exam.passes)

    def _doomed(self) -> dict[str, str]:
        """Return the models to take back, parents first, each with the reason."""
        self._judge(self._open_tests())
        nodes, doomed = self._shared.survey.project.nodes, dict[str, str]()
        for key in (key for key in nodes if key in self._changes):
            if failed := [result.name for result in self._failed() if result.id in self._changes[key].tests]:
                doomed[key] = f"{', '.join(failed)} did not pass"
            elif parents := doomed.keys() & self._shared.scope.ancestors(key):
                doomed[key] = f"it was built from rows of {nodes[min(parents)].name} that were rejected"
        return doomed

    def _forget_passes(self, node_ids: Collection[str]) -> None:
        for one in self._shared.scope.tests:
            known = self._verdicts.get(one.id)
            if known and not known.bars and not one.reads.isdisjoint(node_ids):
                del self._verdicts[one.id]
        for result in self._results.values():
            if result.status in (TestStatus.Pass, TestStatus.Warn) and set(result.node.depends_on_nodes) & {*node_ids}:
                result.status, result.message = TestStatus.Skipped, "the rows that it tested were taken back"

    def _take_back(self, change: _Change, why: str) -> str:
        node, archive = change.node, self._shared.archive
        trouble = self._restore(change)
        outcome = Outcome.UNSETTLED if trouble else Outcome.REJECTED
        note = f"{why}, and it could not be taken back: {trouble}" if trouble else f"it was taken back, since {why}"
        rows = [row for row in self._rows if row.test in change.tests]
        releases = self._shared.releases.get(node.id, [])
        for index, release in enumerate(releases):
            if release.outcome in CHANGE_THE_TABLE:
                releases[index] = replace(self._with_verdicts(release, change), outcome=outcome, note=note)
                archive.record(node, releases[index], rows)
                rows = []
        failed = [result for result in self._failed() if result.id in change.tests]
        return wording.taken_back(node, why, failed, trouble)

    def _restore(self, change: _Change) -> str:
        """Return why the model could not be given its previous contents, if so."""
        node, saved, survey = change.node, change.saved, self._shared.survey
        if saved is None:
            return f"weir cannot undo what the materialization `{node.materialized}` wrote"
        try:
            committed(self._adapter, partial(undo.restore, node=node, adapter=self._adapter.type(), saved=saved))
        except QueryError as error:
            return (
                f"{error}. Until it is next built, its previous rows are in {saved.copy}" if saved.copy else str(error)
            )
        relation = self._adapter.Relation.create_from(survey.config, survey.manifest.nodes[node.id])
        self._adapter.cache_dropped(relation)
        if saved.definition:
            self._adapter.cache_added(relation.incorporate(type=saved.definition.kind))
        self._drop_copy(change)
        return ""

    def _confirm(self, change: _Change) -> dict[str, str]:
        """Return the model's error, if the statements that its hooks left for now fail."""
        node, result = change.node, self._results.get(change.node.id)
        releases = self._shared.releases.get(node.id, [])
        succeeded = result is not None and result.status in (RunStatus.Success, RunStatus.PartialSuccess)
        for index, release in enumerate(releases):
            is_whole = result is not None and result.status == RunStatus.Success
            if release.outcome is Outcome.PUBLISHED or (release.outcome is Outcome.UNSETTLED and is_whole):
                keep = release is releases[-1] and bool(node.monitoring.keep_releases) and not node.is_inlined
                releases[index] = self._shared.archive.publish(node, self._with_verdicts(release, change), keep=keep)
        self._drop_copy(change)
        try:
            if succeeded and change.hooks.delayed_any:
                committed(self._adapter, change.hooks.release)
        except QueryError as error:
            return {node.id: wording.late_hook_failed(node, str(error))}
        return {}

    def _with_verdicts(self, release: Release, change: _Change) -> Release:
        known = {key: result for key, result in self._verdicts.items() if key in change.tests}
        return replace(release, tests=tuple(known.get(test.id, test) for test in release.tests))

    def _drop_copy(self, change: _Change) -> None:
        if change.saved and (copy := change.saved.copy):
            try:
                committed(self._adapter, lambda connection: connection.execute(f"drop table {copy}"))
            except QueryError as error:
                say(f"{copy} was not dropped, and the model's next build drops it: {error}")
