"""Delivers the sources, builds the models and compares each with its full rebuild, one delivery after another."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from datetime import datetime, timezone

from msgspec import Struct
from msgspec.structs import replace

from dbt_weir.features.replay.compare import Difference, compare
from dbt_weir.features.replay.deliveries import Disorder, SourceCopy, copy_source, deliver, delivery_times
from dbt_weir.features.replay.in_dbt.runner import Period, ReplayRunner
from dbt_weir.features.replay.scratch import Area, Scratch
from dbt_weir.project.graph import reach, with_descendants
from dbt_weir.project.model import Kind, Node, Observed, Project
from dbt_weir.warehouses.connection import NodeResult, QueryError
from dbt_weir.warehouses.relation import Relation

_MOST_BATCHES = 500


class Fault(Struct, frozen=True):
    """A difference, or the error of an incremental run whose full rebuild succeeded."""

    delivery: int
    difference: Difference | None = None
    error: str = ""
    # Both tables came from a full build, so only the moment of the build can have made them differ.
    both_rebuilt: bool = False


@dataclass
class Observations:
    """What the replay has seen of one incremental model."""

    # Its sources, however far upstream they are.
    sources: frozenset[str]
    is_batched: bool = False
    has_rows: bool = False
    # How many deliveries brought it new input while it already had rows.
    increments: int = 0
    # Its first difference from a full rebuild, and what a run with no new data changed.
    differs: Fault | None = None
    changes: Fault | None = None


class Rounds:
    def __init__(self, project: Project, node_ids: Collection[str], runner: ReplayRunner, scratch: Scratch) -> None:
        self._nodes = {key: node for key, node in project.nodes.items() if key in node_ids}
        self._runner, self._scratch = runner, scratch
        self.sources: dict[str, SourceCopy] = {}
        # The last arrival time in each delivery.
        self.times: list[datetime] = []
        # Why the replay stopped building a node and its descendants. The text follows the node's name in a message.
        self.stopped: dict[str, str] = {}
        self.models = {
            key: Observations(frozenset(each for each in self.ancestors(key) if self._nodes[each].kind is Kind.SOURCE))
            for key, node in self._nodes.items()
            if node.incremental
        }
        self._rows_delivered: dict[str, int] = {}

    def ancestors(self, node_id: str) -> list[str]:
        """Return parents before children, and the node itself last."""
        found = reach([node_id], lambda key: self._nodes[key].parents)
        return [key for key in self._nodes if key in found]

    def play(self, deliveries: int, disorder: Disorder, say: Callable[[str], None]) -> None:
        now = datetime.now(timezone.utc).replace(tzinfo=None)
        say("Copying the sources")
        self._copy_sources(disorder, Period(None, now))
        self.times = delivery_times(self._scratch, self.sources.values(), deliveries) or [now]
        self._count_batches()
        for number, period in enumerate(map(Period, [None, *self.times], self.times), 1):
            say(f"Delivery {number} of {len(self.times)}, up to {period.until:%Y-%m-%d %H:%M:%S}")
            self._round(number, period)
        say("One more run, with no new data")
        self._rerun(Period(self.times[-1], self.times[-1]))

    def as_replayed(self, node_id: str) -> Node:
        """Return the node with the SQL and the names that it had in the scratch area, so that lineage can be traced."""
        node, relation = self._nodes[node_id], self._runner.relation
        if node.materialized == "ephemeral":
            return replace(node, code=self._runner.code(node_id))
        if node.has_query:
            names = str(relation(node_id, Area.BUILT)), str(relation(node_id, Area.REBUILT))
            return replace(node, code=self._runner.code(node_id), relations=names)
        if node_id in self.stopped:
            return node
        table = relation(node_id, Area.DELIVERED if node.kind is Kind.SOURCE else Area.BUILT)
        return replace(node, relations=(str(table),), observed=Observed(tuple(self._scratch.columns(table)), live=True))

    def _copy_sources(self, disorder: Disorder, period: Period) -> None:
        sources = {key: self._runner.source(key) for key, node in self._nodes.items() if node.kind is Kind.SOURCE}
        seeds = {key for key, node in self._nodes.items() if node.kind is Kind.SEED}
        loaded, _ = self._runner.build(seeds | {source.seed for source in sources.values() if source.seed}, period)
        self.stopped |= {key: f"could not be loaded: {loaded[key].error}" for key in seeds if not loaded[key].succeeded}
        for key, source in sources.items():
            rows = self._runner.relation(source.seed, Area.BUILT) if source.seed else source.original
            try:
                self.sources[key] = copy_source(self._scratch, self._nodes[key].name, rows, source.arrival, disorder)
            except QueryError as error:
                self.stopped[key] = f"could not be read: {(source.seed and loaded[source.seed].error) or error}"

    def _count_batches(self) -> None:
        for key, model in self.models.items():
            count = self._runner.batch_count(key, self.times[-1])
            model.is_batched = count > 0
            if count > _MOST_BATCHES:
                self.stopped[key] = (
                    f"has {count:,} batches since its `begin`, and a replay runs at most {_MOST_BATCHES}"
                )

    def _round(self, number: int, period: Period) -> None:
        arrived = self._deliver(period.until)
        models = self._running_models()
        # A watermark read from an empty table is NULL. If the replay's cuts left it empty, the model is not to blame.
        refreshed = {key for key, m in models.items() if number == 1 or not (m.has_rows or m.is_batched or m.differs)}
        # Rebuilding a microbatch model takes a run for each batch, so it is done only after the last delivery.
        compared = [
            key for key, m in models.items() if not m.differs and (number == len(self.times) or not m.is_batched)
        ]
        built, rebuilt = self._runner.build(self._runnable(), period, full_refresh=refreshed, rebuild=compared)
        for key, error in _errors(built).items():
            self.stopped[key] = f"failed at delivery {number}: {error}"
            if key in compared and rebuilt[key].succeeded:
                models[key].differs = Fault(number, error=error)
        for key, error in _errors(rebuilt).items():
            self.stopped.setdefault(key, f"could not be rebuilt at delivery {number}: {error}")
        for key, model in self._running_models().items():
            model.increments += model.has_rows and not arrived.isdisjoint(model.sources)
            model.has_rows = self._scratch.count(self._runner.relation(key, Area.BUILT)) > 0
            if key in compared and (difference := self._compare(key, self._runner.relation(key, Area.REBUILT))):
                model.differs = Fault(number, difference, both_rebuilt=key in refreshed)

    def _rerun(self, period: Period) -> None:
        tables = {key: self._runner.relation(key, Area.BUILT) for key in self._running_models()}
        before = {key: self._scratch.store(f"select * from {table}") for key, table in tables.items()}
        built, _ = self._runner.build(self._runnable(), period)
        for key, error in _errors(built).items():
            self.stopped[key] = f"failed when run again: {error}"
            if key in before:
                self.models[key].changes = Fault(len(self.times), error=error)
        for key, model in self._running_models().items():
            if difference := self._compare(key, before[key]):
                model.changes = Fault(len(self.times), difference)

    def _deliver(self, until: datetime) -> set[str]:
        """Return the sources that have new rows."""
        before = self._rows_delivered
        self._rows_delivered = {
            key: deliver(self._scratch, source, self._runner.relation(key, Area.DELIVERED), until)
            for key, source in self.sources.items()
        }
        return {key for key, rows in self._rows_delivered.items() if rows > before.get(key, 0)}

    def _runnable(self) -> list[str]:
        stopped = with_descendants(self._nodes, self.stopped)
        return [key for key, node in self._nodes.items() if node.has_query and key not in stopped]

    def _running_models(self) -> dict[str, Observations]:
        return {key: self.models[key] for key in self._runnable() if key in self.models}

    def _compare(self, key: str, expected: Relation) -> Difference | None:
        node, actual = self._nodes[key], self._runner.relation(key, Area.BUILT)
        unique_key = node.incremental.unique_key if node.incremental else ()
        columns = [name for part in unique_key for name in part.split(",")] or node.grain
        try:
            return compare(self._scratch, actual, expected, columns, node.audit_columns)
        except QueryError as error:
            self.stopped[key] = f"could not be compared: {error}"
            return None


def _errors(results: Mapping[str, NodeResult]) -> dict[str, str]:
    """Return the error of each node that failed. A node that dbt skipped has a parent among these."""
    return {key: result.error for key, result in results.items() if not result.succeeded and result.status != "skipped"}
