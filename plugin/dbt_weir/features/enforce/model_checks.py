"""The checks of one model in a build: those that can stop this run of it, and the rest afterwards."""

from collections.abc import Callable, Sequence
from typing import Any

from msgspec.structs import replace

from dbt_weir.bridge import lookups
from dbt_weir.bridge.branches import Batch
from dbt_weir.bridge.evidence_collector import EvidenceCollector
from dbt_weir.checks.budgets import budgets, is_one_invocation
from dbt_weir.checks.findings import Finding
from dbt_weir.project.graph import reach
from dbt_weir.project.model import Code, Node
from dbt_weir.warehouses.connection import Accuracy, Estimate

# Stands for a run that is not this one. It is never saved, and no final verdict rests on it.
_NOT_THIS_RUN = Estimate(0, Accuracy.EXACT, "not this run")
# These judge an incremental model's ordinary run.
_ORDINARY_CHECKS = ("partition", "rerun")


def budgeted_runs(node: Node) -> set[bool]:
    """False if an ordinary run has a budget, and True if a full refresh has."""
    keys = [budget.key for budget in budgets(node)] + [total.key for total in node.totals]
    return {key == "full_refresh_budget" for key in keys} if node.governed else set()


def silent_parents(survey: EvidenceCollector, node: Node) -> list[str]:
    """The sources, seeds and ephemeral models that a model reads. Nothing can stop those, so it answers for them."""
    nodes = survey.project.nodes

    def step(node_id: str) -> list[str]:
        parents = nodes[node_id].parents if node_id == node.id or nodes[node_id].materialized == "ephemeral" else ()
        return [key for key in parents if nodes[key].materialized == "ephemeral" or not nodes[key].has_query]

    return sorted(reach([node.id], step) - {node.id})


class ModelChecks:
    def __init__(self, survey: EvidenceCollector, node: Node) -> None:
        self._survey = survey
        self._node = node
        self._budgeted = budgeted_runs(node)
        self._rebuild = False
        self._exact: str | None = None
        self._sizes: dict[bool, Estimate | None] = {}
        # Whether some of its checks wait until it has run.
        self.unfinished = False

    def before(self, exact: str | None, batches: Sequence[Batch] = ()) -> list[Finding]:
        survey, node = self._survey, self._node
        survey.prepare([*node.parents, *silent_parents(survey, node)])
        self._rebuild = node.incremental is not None and survey.branches.is_rebuild(node.id)
        self._exact = None if survey.limited or node.python else exact
        code = survey.code(node, self._exact, rebuild=self._rebuild)
        if self._rebuild in self._budgeted:
            self._sizes[self._rebuild] = survey.estimate(node, rebuild=self._rebuild, sql=self._exact, batches=batches)
        described = survey.described(node, self._exact or code.full_refresh or code.ordinary)
        self._node = self._note(code=code, described=described)
        survey.prepare_named(node.id)
        return self._judge_this_run()

    def before_batch(self, exact: str) -> list[Finding]:
        """Its budget was settled for all the batches together."""
        if self._survey.limited or self._node.python:
            return []
        return self._judge_this_run(exact)

    def after(self) -> list[Finding]:
        """All its findings, now that its table exists and so its other kind of run can be compiled and sized."""
        survey, node = self._survey, self._node
        if survey.limited:
            return survey.check(node.id, node)
        code = survey.code(node, self._exact, rebuild=self._rebuild) if node.code.error else node.code
        for run in self._budgeted - {self._rebuild}:
            self._sizes[run] = survey.estimate(node, rebuild=run)
        node = self._note(code=code)
        # Its ordinary run is its owner's, and a day's, but it was no part of this invocation.
        totals = tuple(total for total in node.totals if not (self._rebuild and is_one_invocation(total)))
        return survey.check(node.id, replace(node, code=self._running(code, self._exact), totals=totals))

    def run(self, execute: Callable[[], Any]) -> Any:
        """Run the model, and keep what it was to read and what it did."""
        survey, estimate = self._survey, self._sizes.get(self._rebuild)
        # Batches run on other threads, and their result holds the bytes of none of them.
        if survey.branches.is_batched(self._node.id):
            result, actual = execute(), None
        else:
            result, actual = survey.meter.run(execute, may_query=estimate is not None)
        if actual is not None:
            actual += lookups.read_for(self._node.id, self._exact)
        if result.status == "success" and not survey.limited:
            survey.spending.ran(self._node, estimate, actual, rebuild=self._rebuild)
        return result

    def _note(self, **seen: object) -> Node:
        cost = self._survey.cost(self._sizes.get(False), self._sizes.get(True))
        return self._survey.note(self._node.id, cost=cost, **seen)

    def _running(self, code: Code, exact: str | None) -> Code:
        if not exact:
            return code
        return replace(code, full_refresh=exact) if self._rebuild else replace(code, ordinary=exact)

    def _judge_this_run(self, batch_sql: str | None = None) -> list[Finding]:
        """Leave out what only its other kind of run could be blamed for."""
        node = self._node
        code = self._running(node.code, batch_sql or self._exact)
        excused = self._budgeted if self._survey.limited else self._budgeted - {self._rebuild}
        sizes = {**self._sizes, **dict.fromkeys(excused, _NOT_THIS_RUN)}
        # The ordinary run's SQL may need a watermark from the table that this run is about to make.
        running, other = (code.full_refresh, code.ordinary) if self._rebuild else (code.ordinary, code.full_refresh)
        postponed = bool(node.incremental and running and not other)
        self.unfinished = bool(excused) or postponed
        cost = self._survey.cost(sizes.get(False), sizes.get(True))
        totals = () if False in excused else node.totals
        view = replace(node, code=Code(running, running) if postponed else code, cost=cost, totals=totals)
        findings = self._survey.check(node.id, view)
        return [f for f in findings if not (postponed and self._rebuild and f.check in _ORDINARY_CHECKS)]
