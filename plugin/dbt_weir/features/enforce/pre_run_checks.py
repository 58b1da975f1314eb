"""Checks each model of a build just before it runs, and decides whether it may."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from threading import Lock
from typing import Any

from dbt_weir.bridge.compat import Batch
from dbt_weir.bridge.connection import undisturbed
from dbt_weir.bridge.evidence_collector import EvidenceCollector
from dbt_weir.bridge.messages import WeirError, describe_crash, say
from dbt_weir.bridge.policy import enforces_target
from dbt_weir.checks.findings import Finding, Status
from dbt_weir.features.enforce.build_findings import BuildFindings
from dbt_weir.features.enforce.model_checks import ModelChecks, unstoppable_parents
from dbt_weir.features.enforce.overrides import VARIABLE, Overrides, Request
from dbt_weir.project.evidence import Entry
from dbt_weir.project.model import Kind, Node
from dbt_weir.reports.terminal import safe
from dbt_weir.reports.text import format_findings, name_of
from dbt_weir.warehouses.errors import CONNECTION_LOST, RECONNECT


class PreRunChecks:
    """Thread-safe. It raises only WeirError or the model's own error: a crash in a check becomes a finding."""

    def __init__(self, collector: EvidenceCollector, selected: Collection[str]) -> None:
        self._collector = collector
        self._project = project = collector.project
        self._selected = [node for node in project.nodes.values() if node.id in selected]
        self._findings = BuildFindings(project)
        on_target = enforces_target(project.policy, collector.config.target_name)
        self._enforced = {node.id for node in project.nodes.values() if on_target and node.enforced}
        self._models: dict[str, ModelChecks] = {}
        # The findings of each source, seed and ephemeral model, with the evidence that they were drawn from.
        self._parents: dict[str, tuple[Entry | None, list[Finding]]] = {}
        self._lock = Lock()
        self._overrides = Overrides(collector.config)

    def run_model(self, model: Any, execute: Callable[[], Any], batches: Sequence[Batch] = ()) -> Any:
        """Run a model, a snapshot or a seed. A microbatch model comes with its batches, and with no SQL."""
        node = self._project.nodes[model.unique_id]
        if node.kind is Kind.SEED:
            try:
                return execute()
            finally:
                self._collector.seed_loaded(node.id)
        checks = self._models[node.id] = ModelChecks(self._collector, node)
        compiled_sql = None if self._collector.branches.is_batched(node.id) else model.compiled_code
        own = self._try_check(node, partial(checks.before, compiled_sql, batches))
        self._findings.record(node.id, own)
        if not checks.unfinished:
            self._findings.checked.add(node.id)
        self._stop_if_blocked(node, [*self._try_check(node, partial(self._inherited, node), queries=False), *own])
        result = checks.run(execute)
        if checks.unfinished and result.status == "success":
            findings = self._try_check(node, checks.after)
            self._findings.record(node.id, findings, add=True)
            self._findings.log(findings)
            self._findings.checked.add(node.id)
        return result

    def run_batch(self, model: Any, execute: Callable[[], Any]) -> Any:
        node = self._project.nodes[model.unique_id]
        findings = self._try_check(
            node, partial(self._models[node.id].before_batch, model.compiled_code), queries=False
        )
        self._findings.record(node.id, findings, add=True)
        already_stopped = node.id in self._findings.stopped
        try:
            self._stop_if_blocked(node, findings)
        except WeirError as error:
            # dbt prints no reason for a batch that fails.
            if not already_stopped:
                say(error.msg, error=True)
            raise
        return execute()

    def enforces(self, node: Node) -> bool:
        return node.id in self._enforced

    def overrides(self, node: Node, rule: str) -> str | None:
        """Return the reason given, if WEIR_OVERRIDE lets the model past this rule of the publication gate."""
        request = self._request_for(node, rule, node.id)
        if request:
            self._overrides.use(request, node, rule)
        return request.reason if request else None

    def overridden(self) -> set[str]:
        return self._overrides.let_through()

    def _try_check(self, node: Node, check: Callable[[], list[Finding]], *, queries: bool = True) -> list[Finding]:
        try:
            return undisturbed(self._collector.adapter, check) if queries else check()
        except Exception as error:
            crash = _crash(node, describe_crash(error))
            self._findings.record(f"crash of {node.id}", [crash])
            return [crash] if node.governed else []

    def _inherited(self, node: Node) -> list[Finding]:
        return [
            finding for parent in unstoppable_parents(self._collector, node) for finding in self._check_once(parent)
        ]

    def _check_once(self, node_id: str) -> list[Finding]:
        with self._lock:
            entry = self._collector.entry(node_id)
            if node_id not in self._parents or self._parents[node_id][0] != entry:
                self._parents[node_id] = entry, self._collector.check(node_id)
                self._findings.record(node_id, self._parents[node_id][1])
            return self._parents[node_id][1]

    def _stop_if_blocked(self, node: Node, findings: Sequence[Finding]) -> None:
        stop_unverified = self._project.policy.stop_unverified
        blocking = [
            finding
            for finding in findings
            if finding.blocking
            and (finding.status is Status.FAIL or stop_unverified)
            and (node.id in self._enforced or self._is_enforced_table(finding.node))
        ]
        requests = [(finding, self._request_for(node, finding.rule, finding.node)) for finding in blocking]
        if stopping := [finding for finding, request in requests if request is None]:
            self._findings.stopped.add(node.id)
            self._collector.spending.running.pop(node.id, None)
            raise WeirError(
                f"{safe(node.name)} was stopped before it ran.\n\n{format_findings(self._project, stopping)}"
            )
        self._findings.log(findings)
        for finding, request in requests:
            if request:
                self._overrides.use(request, node, finding.rule)

    def _is_enforced_table(self, node_id: str) -> bool:
        return node_id in self._enforced and not self._project.nodes[node_id].has_query

    def _request_for(self, node: Node, rule: str, found_on: str) -> Request | None:
        return self._overrides.find(rule, (node.name, node.id, name_of(self._project, found_on), found_on))

    def finish(self) -> None:
        """Gather evidence on what the run did not reach, for an audit. Check the selected nodes that no model read."""
        collector = self._collector
        with collector.adapter.connection_named("weir"):
            collector.prepare(node.id for node in self._selected)
        for node in self._selected:
            if node.materialized == "ephemeral" or not node.has_query:
                self._findings.log(self._check_once(node.id) if node.id not in self._parents else ())
                self._findings.checked.add(node.id)

    def summary(self, *, complete: bool, failed: bool) -> str:
        models = [node.id for node in self._selected if node.has_query and node.governed]
        if not models and not self._parents:
            return "no model of this project ran, so nothing was checked"
        overridden, enforced = self.overridden(), bool(self._enforced)
        summary = self._findings.summary(models, overridden, complete=complete, enforced=enforced, failed=failed)
        return "\n".join([summary, *self._overrides.unused_lines()])


def _crash(node: Node, cause: str) -> Finding:
    fix = RECONNECT if cause == CONNECTION_LOST else "this is a bug in weir: report it"
    return Finding(
        check="weir",
        rule="weir/crash",
        status=Status.UNVERIFIED,
        blocking=True,
        fingerprint=f"crash of {node.id}",
        node=node.id,
        column=None,
        message=f"could not be checked: {cause}",
        help=f"{fix}. {VARIABLE}='{node.name}:weir/crash:REASON' lets one run through",
        path=node.path,
        line=None,
    )
