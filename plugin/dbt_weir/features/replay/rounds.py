"""Delivers, builds and compares, round by round, and keeps what it sees."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timezone

from msgspec import Struct

from dbt_weir.features.replay.compare import Difference, compare
from dbt_weir.features.replay.deliveries import Disorder, Feed, copy_source, cuts, deliver
from dbt_weir.features.replay.runner import Period, ReplayRunner
from dbt_weir.features.replay.scratch import Area, Scratch
from dbt_weir.project.graph import reach
from dbt_weir.project.model import Kind, Node, Project
from dbt_weir.warehouses.connection import NodeResult, QueryError

MAX_BATCHES = 500


class Fault(Struct, frozen=True):
    """A difference, or the error of an incremental run where building the model whole had worked."""

    delivery: int
    difference: Difference | None = None
    error: str = ""
    # Both tables were built whole, so only the moment of the build can have set them apart.
    both_whole: bool = False


@dataclass
class Record:
    """What has been seen of one incremental model."""

    # Its sources, however far upstream.
    sources: frozenset[str]
    batched: bool = False
    has_rows: bool = False
    # The deliveries that brought it new input while it already had rows.
    increments: int = 0
    differs: Fault | None = None
    changes: Fault | None = None


class Rounds:
    def __init__(self, project: Project, node_ids: Collection[str], rehearsal: ReplayRunner, scratch: Scratch) -> None:
        self._nodes = {key: node for key, node in project.nodes.items() if key in node_ids}
        self._rehearsal, self._scratch = rehearsal, scratch
        self.feeds: dict[str, Feed] = {}
        self.cuts: list[datetime] = []
        # Why a node was given up, worded to follow its name. Its descendants are not built either.
        self.broken: dict[str, str] = {}
        self.records = {
            key: Record(frozenset(other for other in self.ancestors(key) if self._nodes[other].kind is Kind.SOURCE))
            for key, node in self._nodes.items()
            if node.incremental
        }
        self._delivered: dict[str, int] = {}

    def ancestors(self, node_id: str) -> list[str]:
        """Parents before children, and the node itself last."""
        found = reach([node_id], lambda key: self._nodes[key].parents)
        return [key for key in self._nodes if key in found]

    def play(self, deliveries: int, disorder: Disorder, say: Callable[[str], None]) -> None:
        now = datetime.now(timezone.utc).replace(tzinfo=None)
        say("Copying the sources")
        self._copy_sources(disorder, Period(None, now))
        self.cuts = cuts(self._scratch, self.feeds.values(), deliveries) or [now]
        self._count_batches()
        for number, period in enumerate(map(Period, [None, *self.cuts], self.cuts), 1):
            say(f"Delivery {number} of {len(self.cuts)}, up to {period.until:%Y-%m-%d %H:%M:%S}")
            self._round(number, period)
        say("One more run, with no new data")
        self._rerun(Period(self.cuts[-1], self.cuts[-1]))

    def _copy_sources(self, disorder: Disorder, period: Period) -> None:
        sources = [self._rehearsal.source(key) for key, node in self._nodes.items() if node.kind is Kind.SOURCE]
        seeds = {key for key, node in self._nodes.items() if node.kind is Kind.SEED}
        loaded = self._rehearsal.build(seeds | {source.seed for source in sources if source.seed}, period).built
        self.broken |= {key: f"could not be loaded: {loaded[key].error}" for key in seeds if not loaded[key].succeeded}
        for source in sources:
            rows = self._rehearsal.relation(source.seed, Area.BUILT) if source.seed else source.original
            name = self._nodes[source.id].name
            try:
                self.feeds[source.id] = copy_source(self._scratch, name, rows, source.arrival, disorder)
            except QueryError as error:
                self.broken[source.id] = f"could not be read: {(source.seed and loaded[source.seed].error) or error}"

    def _count_batches(self) -> None:
        for key, record in self.records.items():
            batches = self._rehearsal.batch_count(key, self.cuts[-1])
            record.batched = batches > 0
            if batches > MAX_BATCHES:
                self.broken[key] = f"has {batches:,} batches since its `begin`, and a replay runs at most {MAX_BATCHES}"

    def _round(self, number: int, period: Period) -> None:
        arrived = self._deliver(period.until)
        runnable = self._runnable()
        records = {key: record for key, record in self.records.items() if key in runnable}
        # A watermark read from an empty table is NULL. That the cut left the table empty is no fault of the model's.
        afresh = {key for key, r in records.items() if number == 1 or not (r.has_rows or r.batched or r.differs)}
        # Rebuilding a microbatch model takes a run for each batch, so it is done once.
        is_last = number == len(self.cuts)
        compared = [key for key, r in records.items() if not r.differs and (is_last or not r.batched)]
        done = self._rehearsal.build(runnable, period, afresh=afresh, rebuild=compared)
        for key, result in _failures(done.built.items()):
            self.broken[key] = f"failed at delivery {number}: {result.error}"
            if key in compared and done.rebuilt[key].succeeded:
                records[key].differs = Fault(number, error=result.error)
        for key, result in _failures(done.rebuilt.items()):
            self.broken.setdefault(key, f"could not be rebuilt at delivery {number}: {result.error}")
        for key in filter(records.__contains__, self._runnable()):
            record, table = records[key], self._rehearsal.relation(key, Area.BUILT)
            record.increments += record.has_rows and not arrived.isdisjoint(record.sources)
            record.has_rows = self._scratch.count(table) > 0
            if key in compared and (found := self._compare(key, self._rehearsal.relation(key, Area.REBUILT))):
                record.differs = Fault(number, found, both_whole=key in afresh)

    def _rerun(self, period: Period) -> None:
        runnable = self._runnable()
        tables = {key: self._rehearsal.relation(key, Area.BUILT) for key in self.records if key in runnable}
        before = {key: self._scratch.store(f"select * from {table}") for key, table in tables.items()}
        for key, result in _failures(self._rehearsal.build(runnable, period).built.items()):
            self.broken[key] = f"failed when run again: {result.error}"
            if key in before:
                self.records[key].changes = Fault(len(self.cuts), error=result.error)
        for key in filter(before.__contains__, self._runnable()):
            if found := self._compare(key, before[key]):
                self.records[key].changes = Fault(len(self.cuts), found)

    def _deliver(self, until: datetime) -> set[str]:
        """Return the sources that have new rows."""
        before = self._delivered
        self._delivered = {
            key: deliver(self._scratch, feed, self._rehearsal.relation(key, Area.DELIVERED), until)
            for key, feed in self.feeds.items()
        }
        return {key for key, rows in self._delivered.items() if rows > before.get(key, 0)}

    def _runnable(self) -> list[str]:
        stopped = set(self.broken)
        for key, node in self._nodes.items():
            if not stopped.isdisjoint(node.parents):
                stopped.add(key)
        return [key for key, node in self._nodes.items() if node.has_query and key not in stopped]

    def _compare(self, key: str, expected: str) -> Difference | None:
        node, actual = self._nodes[key], self._rehearsal.relation(key, Area.BUILT)
        try:
            return compare(self._scratch, actual, expected, _key_of(node), node.audit_columns)
        except QueryError as error:
            self.broken[key] = f"could not be compared: {error}"
            return None


def _failures(results: Iterable[tuple[str, NodeResult]]) -> list[tuple[str, NodeResult]]:
    """A node that dbt skipped has a parent among these."""
    return [(key, result) for key, result in results if not result.succeeded and result.status != "skipped"]


def _key_of(node: Node) -> Sequence[str]:
    unique_key = node.incremental.unique_key if node.incremental else ()
    return [name for part in unique_key for name in part.split(",")] or node.grain
