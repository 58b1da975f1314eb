"""The checks of one model in a build: those that can stop this run of it, and the rest afterwards."""

from collections.abc import Callable, Sequence
from typing import Any

from msgspec.structs import replace

from dbt_weir.bridge import lookups
from dbt_weir.bridge.compat import Batch
from dbt_weir.bridge.evidence_collector import EvidenceCollector
from dbt_weir.checks.budgets import budgets, is_one_invocation
from dbt_weir.checks.findings import Finding
from dbt_weir.project.graph import reach
from dbt_weir.project.model import Code, Node
from dbt_weir.warehouses.connection import Accuracy, Estimate

# The size of a kind of run that is not happening now. It is never saved, and no final verdict rests on it.
_NOT_THIS_RUN = Estimate(0, Accuracy.EXACT, "not this run")
# These checks judge an incremental model's ordinary run.
_ORDINARY_CHECKS = ("partition", "rerun")


def budgeted_runs(node: Node) -> set[bool]:
    """Return the kinds of run that have a budget: False stands for an ordinary run, and True for a full refresh."""
    keys = [budget.key for budget in budgets(node)] + [total.key for total in node.totals]
    return {key == "full_refresh_budget" for key in keys} if node.governed else set()


def unstoppable_parents(collector: EvidenceCollector, node: Node) -> list[str]:
    """Return the sources, seeds and ephemeral models that a model reads. A finding on one stops the model."""
    nodes = collector.project.nodes

    def step(node_id: str) -> list[str]:
        parents = nodes[node_id].parents if node_id == node.id or nodes[node_id].materialized == "ephemeral" else ()
        return [key for key in parents if nodes[key].materialized == "ephemeral" or not nodes[key].has_query]

    return sorted(reach([node.id], step) - {node.id})


class ModelChecks:
    def __init__(self, collector: EvidenceCollector, node: Node) -> None:
        self._collector = collector
        self._node = node
        self._budgeted = budgeted_runs(node)
        self._rebuild = False
        self._compiled_sql: str | None = None
        self._sizes: dict[bool, Estimate | None] = {}
        # Whether some of its checks wait until it has run.
        self.unfinished = False

    def before(self, compiled_sql: str | None, batches: Sequence[Batch] = ()) -> list[Finding]:
        collector, node = self._collector, self._node
        collector.prepare([*node.parents, *unstoppable_parents(collector, node)])
        self._rebuild = node.incremental is not None and collector.branches.is_rebuild(node.id)
        self._compiled_sql = None if collector.limited or node.python else compiled_sql
        code = collector.code(node, self._compiled_sql, rebuild=self._rebuild)
        if self._rebuild in self._budgeted:
            self._sizes[self._rebuild] = collector.estimate(
                node, rebuild=self._rebuild, sql=self._compiled_sql, batches=batches
            )
        described = collector.described(node, self._compiled_sql or code.full_refresh or code.ordinary)
        self._node = self._note(code=code, described=described)
        collector.prepare_hardcoded(node.id)
        return self._judge_this_run()

    def before_batch(self, compiled_sql: str) -> list[Finding]:
        """Check one batch's SQL. The budget was checked for all the batches together."""
        if self._collector.limited or self._node.python:
            return []
        return self._judge_this_run(compiled_sql)

    def after(self) -> list[Finding]:
        """Return all the findings. Now that the table exists, the other kind of run can be compiled and sized."""
        collector, node = self._collector, self._node
        if collector.limited:
            return collector.check(node.id, node)
        code = collector.code(node, self._compiled_sql, rebuild=self._rebuild) if node.code.error else node.code
        for run in self._budgeted - {self._rebuild}:
            self._sizes[run] = collector.estimate(node, rebuild=run)
        node = self._note(code=code)
        # After a full refresh, the ordinary run counts in the owner's and the day's totals, but not in this command's.
        totals = tuple(total for total in node.totals if not (self._rebuild and is_one_invocation(total)))
        return collector.check(node.id, replace(node, code=self._running(code, self._compiled_sql), totals=totals))

    def run(self, execute: Callable[[], Any]) -> Any:
        """Run the model, and record the estimated and the actual bytes that it read."""
        collector, estimate = self._collector, self._sizes.get(self._rebuild)
        # Batches run on other threads, and their result holds the bytes of none of them.
        if collector.branches.is_batched(self._node.id):
            result, actual = execute(), None
        else:
            result, actual = collector.meter.run(execute, may_query=estimate is not None)
        if actual is not None:
            actual += lookups.read_for(self._node.id, self._compiled_sql)
        if result.status == "success" and not collector.limited:
            collector.spending.ran(self._node, estimate, actual, rebuild=self._rebuild)
        return result

    def _note(self, **seen: object) -> Node:
        cost = self._collector.cost(self._sizes.get(False), self._sizes.get(True))
        return self._collector.note(self._node.id, cost=cost, **seen)

    def _running(self, code: Code, compiled_sql: str | None) -> Code:
        """Return the code with what dbt has compiled in place of the branch that is running."""
        if not compiled_sql:
            return code
        return replace(code, full_refresh=compiled_sql) if self._rebuild else replace(code, ordinary=compiled_sql)

    def _judge_this_run(self, batch_sql: str | None = None) -> list[Finding]:
        """Check the model, leaving out the findings that concern only its other kind of run."""
        node = self._node
        code = self._running(node.code, batch_sql or self._compiled_sql)
        excused = self._budgeted if self._collector.limited else self._budgeted - {self._rebuild}
        sizes = {**self._sizes, **dict.fromkeys(excused, _NOT_THIS_RUN)}
        # The ordinary run's SQL may need a watermark from the table that this run is about to make.
        running, other = (code.full_refresh, code.ordinary) if self._rebuild else (code.ordinary, code.full_refresh)
        postponed = bool(node.incremental and running and not other)
        self.unfinished = bool(excused) or postponed
        cost = self._collector.cost(sizes.get(False), sizes.get(True))
        totals = () if False in excused else node.totals
        view = replace(node, code=Code(running, running) if postponed else code, cost=cost, totals=totals)
        findings = self._collector.check(node.id, view)
        return [f for f in findings if not (postponed and self._rebuild and f.check in _ORDINARY_CHECKS)]
