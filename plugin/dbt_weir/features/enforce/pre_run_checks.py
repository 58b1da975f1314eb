"""Stands before each model of a build, and decides whether it runs."""

from collections.abc import Callable, Collection, Sequence
from datetime import datetime, timezone
from functools import partial
from threading import Lock
from typing import Any

from msgspec.structs import replace

from dbt_weir.bridge.artifacts import target_folder
from dbt_weir.bridge.branches import Batch
from dbt_weir.bridge.compat import environment_variable, get_invocation_id
from dbt_weir.bridge.connection import undisturbed
from dbt_weir.bridge.evidence_collector import EvidenceCollector
from dbt_weir.bridge.messages import WeirError, describe_crash, say
from dbt_weir.bridge.policy import enforces_target
from dbt_weir.checks.findings import Finding, Status
from dbt_weir.features.enforce.build_findings import BuildFindings
from dbt_weir.features.enforce.model_checks import ModelChecks, silent_parents
from dbt_weir.features.enforce.overrides import VARIABLE, Request, parse_requests
from dbt_weir.project.evidence import Entry, Override, update_evidence
from dbt_weir.project.model import Kind, Node
from dbt_weir.reports.terminal import safe
from dbt_weir.reports.text import format_findings, name_of
from dbt_weir.warehouses.errors import CONNECTION_LOST, RECONNECT


class PreRunChecks:
    """Thread-safe. Only a WeirError, or the model's own error, leaves it."""

    def __init__(self, survey: EvidenceCollector, selected: Collection[str]) -> None:
        self._survey = survey
        self._project = project = survey.project
        self._selected = [node for node in project.nodes.values() if node.id in selected]
        self._ledger = BuildFindings(project)
        on_target = enforces_target(project.policy, survey.config.target_name)
        self._enforced = {node.id for node in project.nodes.values() if on_target and node.enforced}
        self._trials: dict[str, ModelChecks] = {}
        # What was found on sources, seeds and ephemeral models, and the sight of each that it was found on.
        self._shared: dict[str, tuple[Entry | None, list[Finding]]] = {}
        self._lock = Lock()
        self._used: set[tuple[Request, str, str]] = set()
        self._requests, malformed = parse_requests(environment_variable(VARIABLE))
        for line in malformed:
            say(f"{VARIABLE} is ignored: `{safe(line)}` is not MODEL:RULE:REASON")

    def run_model(self, model: Any, execute: Callable[[], Any], batches: Sequence[Batch] = ()) -> Any:
        """Run a model, a snapshot or a seed. A microbatch model comes with its batches, and with no SQL."""
        node = self._project.nodes[model.unique_id]
        if node.kind is Kind.SEED:
            try:
                return execute()
            finally:
                self._survey.seed_loaded(node.id)
        trial = self._trials[node.id] = ModelChecks(self._survey, node)
        exact = None if self._survey.branches.is_batched(node.id) else model.compiled_code
        own = self._attempt(node, partial(trial.before, exact, batches))
        self._ledger.record(node.id, own)
        if not trial.unfinished:
            self._ledger.checked.add(node.id)
        self._admit(node, [*self._attempt(node, partial(self._inherited, node), queries=False), *own])
        result = trial.run(execute)
        if trial.unfinished and result.status == "success":
            findings = self._attempt(node, trial.after)
            self._ledger.record(node.id, findings, add=True)
            self._ledger.log(findings)
            self._ledger.checked.add(node.id)
        return result

    def run_batch(self, model: Any, execute: Callable[[], Any]) -> Any:
        node = self._project.nodes[model.unique_id]
        findings = self._attempt(node, partial(self._trials[node.id].before_batch, model.compiled_code), queries=False)
        self._ledger.record(node.id, findings, add=True)
        repeat = node.id in self._ledger.stopped
        try:
            self._admit(node, findings)
        except WeirError as error:
            # dbt prints no reason for a batch that fails.
            if not repeat:
                say(error.msg, error=True)
            raise
        return execute()

    def enforces(self, node: Node) -> bool:
        return node.id in self._enforced

    def overrides(self, node: Node, rule: str) -> str | None:
        """The reason why WEIR_OVERRIDE lets the model past a rule that is no finding of a check, if it does."""
        request = self._request_for(node, rule, node.id)
        if request:
            self._override(node, rule, request)
        return request.reason if request else None

    def _attempt(self, node: Node, check: Callable[[], list[Finding]], *, queries: bool = True) -> list[Finding]:
        try:
            return undisturbed(self._survey.adapter, check) if queries else check()
        except Exception as error:
            crash = _crash(node, describe_crash(error))
            self._ledger.record(f"crash of {node.id}", [crash])
            return [crash] if node.governed else []

    def _inherited(self, node: Node) -> list[Finding]:
        return [finding for parent in silent_parents(self._survey, node) for finding in self._check_once(parent)]

    def _check_once(self, node_id: str) -> list[Finding]:
        with self._lock:
            sight = self._survey.sight(node_id)
            if node_id not in self._shared or self._shared[node_id][0] != sight:
                self._shared[node_id] = sight, self._survey.check(node_id)
                self._ledger.record(node_id, self._shared[node_id][1])
            return self._shared[node_id][1]

    def _admit(self, node: Node, findings: Sequence[Finding]) -> None:
        stop_unverified = self._project.policy.stop_unverified
        barring = [
            finding
            for finding in findings
            if finding.blocking
            and (finding.status is Status.FAIL or stop_unverified)
            and (node.id in self._enforced or self._is_enforced_table(finding.node))
        ]
        requests = [(finding, self._request_for(node, finding.rule, finding.node)) for finding in barring]
        if stopping := [finding for finding, request in requests if request is None]:
            self._ledger.stopped.add(node.id)
            self._survey.spending.running.pop(node.id, None)
            raise WeirError(
                f"{safe(node.name)} was stopped before it ran.\n\n{format_findings(self._project, stopping)}"
            )
        self._ledger.log(findings)
        for finding, request in requests:
            if request:
                self._override(node, finding.rule, request)

    def _is_enforced_table(self, node_id: str) -> bool:
        return node_id in self._enforced and not self._project.nodes[node_id].has_query

    def _request_for(self, node: Node, rule: str, found_on: str) -> Request | None:
        names = (node.name, node.id, name_of(self._project, found_on), found_on)
        return next((request for request in self._requests if request.covers(rule, names)), None)

    def _override(self, node: Node, rule: str, request: Request) -> None:
        config = self._survey.config
        with self._lock:
            if (request, node.id, rule) in self._used:
                return
            self._used.add((request, node.id, rule))
        self._ledger.overridden.add(node.id)
        say(safe(f"{VARIABLE} lets {node.name} run despite {rule}: {request.reason}"))
        now = datetime.now(timezone.utc)
        record = Override(node.id, rule, request.reason, config.target_name, now, get_invocation_id())
        try:
            # Before the model runs, so that a run that is killed has left its record too.
            update_evidence(target_folder(config), lambda saved: replace(saved, overrides=(*saved.overrides, record)))
        except OSError as error:
            say(f"the override is only in this log, since weir.json cannot be written: {error}")

    def finish(self) -> None:
        """See what the run did not reach, so that an audit has it. Check the selected nodes that no model read."""
        survey = self._survey
        with survey.adapter.connection_named("weir"):
            survey.prepare(node.id for node in self._selected)
        for node in self._selected:
            if node.materialized == "ephemeral" or not node.has_query:
                self._ledger.log(self._check_once(node.id) if node.id not in self._shared else ())
                self._ledger.checked.add(node.id)

    def summary(self, *, complete: bool, failed: bool) -> str:
        models = [node.id for node in self._selected if node.has_query and node.governed]
        if not models and not self._shared:
            return "no model of this project ran, so nothing was checked"
        used = {request for request, _, _ in self._used}
        lines = [self._ledger.summary(models, complete=complete, enforced=bool(self._enforced), failed=failed)]
        lines += [
            safe(f"  {VARIABLE} for {request.model}:{request.rule} let no model through")
            for request in self._requests
            if request not in used
        ]
        return "\n".join(lines)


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
