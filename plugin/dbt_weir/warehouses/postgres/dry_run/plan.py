"""Reads the scans of tables out of a plan from EXPLAIN (FORMAT JSON, VERBOSE)."""

import re
from collections.abc import Iterator

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from dbt_weir.sql.statements import without_parameters
from dbt_weir.warehouses.connection import Connection
from dbt_weir.warehouses.relation import Relation

# The result of a subquery, which is known only once the query runs. PostgreSQL 17 changed how a plan spells it.
_RUN_TIME_VALUE = re.compile(r"(?<![\w$])\$\d+|\((?:Init|Sub)Plan \d+\)(?:\.col\d+)?")
_TEXT = re.compile(r"'[^']*'")
_QUALIFIER = re.compile(r'("(?:[^"]|"")+"|[^\W\d][\w$]*)\.')
# These hand on their children's rows as they come, so a LIMIT above them stops the children too.
_STREAMING = frozenset({"Append", "Merge Append", "Result", "Subquery Scan"})
# These keep their child's rows, so that a nested loop does not run the child again.
_KEEPING = frozenset({"Materialize", "Hash"})

Name = tuple[str, str]


class Step(Struct, frozen=True, rename=lambda field: field.replace("_", " ").title()):
    """One node of a plan."""

    node_type: str
    # The rows that it emits each time that it runs, which may be far fewer than it reads.
    plan_rows: float
    startup_cost: float
    total_cost: float
    plans: tuple["Step", ...] = ()
    parent_relationship: str = ""
    subplan_name: str = ""
    inner_unique: bool = False
    workers_planned: int = 0
    schema: str = ""
    relation_name: str = ""
    function_name: str = ""
    alias: str = ""
    index_name: str = ""
    index_cond: str = ""
    recheck_cond: str = ""
    filter: str = ""
    output: tuple[str, ...] = ()

    @property
    def table(self) -> Name:
        return self.schema, self.relation_name

    @property
    def relation(self) -> Relation:
        return Relation("", self.schema, self.relation_name, ("", '"', '"'))

    @property
    def waits_for_a_subquery(self) -> bool:
        return bool(_RUN_TIME_VALUE.search(_TEXT.sub("", self.index_cond + self.recheck_cond + self.filter)))

    def steps(self) -> Iterator["Step"]:
        yield self
        for child in self.plans:
            yield from child.steps()


class Scan(Struct, frozen=True):
    step: Step
    # The step whose rows make it run again, once for each, as the outer side of a nested loop does.
    drivers: tuple[Step, ...] = ()
    runs: float = 1
    # The share of its rows after which a LIMIT stops it. None if there is a LIMIT, but the plan does not show that.
    share: float | None = 1
    # Whether each run finds one row at most.
    is_unique: bool = False
    # Whether it searches the destination of a merge.
    is_written: bool = False

    @property
    def condition(self) -> str:
        """What it looks up in its indexes."""
        return self.step.index_cond or self.step.recheck_cond

    @property
    def has_constant_condition(self) -> bool:
        bare = _TEXT.sub("''", self.condition)
        aliases = {alias.strip('"') for alias in _QUALIFIER.findall(bare)}
        return aliases <= {self.step.alias} and not _RUN_TIME_VALUE.search(bare)

    @property
    def looks_up_a_subquery(self) -> bool:
        return bool(_RUN_TIME_VALUE.search(_TEXT.sub("", self.condition)))

    @property
    def indexes(self) -> list[Name]:
        below = (each for child in self.step.plans if child.parent_relationship == "Outer" for each in child.steps())
        return [(self.step.schema, each.index_name) for each in (self.step, *below) if each.index_name]

    def with_constants_of(self, other: "Scan") -> "Scan":
        """Return this scan as if it looked up only the constants that another scan of the same indexes does."""
        if not self.indexes or self.indexes != other.indexes:
            return self
        constants = without_parameters(_RUN_TIME_VALUE.sub("$1", other.condition), "postgres")
        return replace(self, step=replace(self.step, index_cond=constants, recheck_cond="")) if constants else self


class Plan(Struct, frozen=True):
    root: Step
    # The whole plan as JSON, with every expression in it.
    text: str


def plan_of(connection: Connection, query: str) -> Plan:
    [([explained],)] = connection.query(f"explain (format json, verbose) {query}")
    return Plan(msgspec.convert(explained["Plan"], Step), msgspec.json.encode(explained).decode())


def scans_of(root: Step) -> Iterator[Scan]:
    return _scans(Scan(root))


def _scans(scan: Scan) -> Iterator[Scan]:
    if scan.step.relation_name:
        yield scan
    for child in scan.step.plans:
        yield from _scans(_below(scan, child))


def _below(above: Scan, child: Step) -> Scan:
    """Work out how often a step runs and how far, from the step above it."""
    parent, drivers, runs = above.step, above.drivers, above.runs
    if child.parent_relationship == "InitPlan" or child.subplan_name.startswith("hashed"):
        return Scan(child, drivers, runs)
    if child.parent_relationship == "SubPlan":
        return Scan(child, (*drivers, parent), runs * parent.plan_rows)
    if parent.node_type == "Limit":
        work = child.total_cost - child.startup_cost
        return Scan(child, drivers, runs, min((parent.total_cost - child.startup_cost) / work, 1) if work else 1)
    if parent.node_type in _STREAMING or parent.node_type == "Memoize":
        return Scan(child, drivers, runs, above.share, above.is_unique)
    share = 1 if above.share == 1 else None
    if parent.node_type == "Nested Loop" and child.parent_relationship == "Inner":
        outer = next(step for step in parent.plans if step.parent_relationship == "Outer")
        return Scan(child, (*drivers, outer), runs * outer.plan_rows, share, parent.inner_unique)
    if parent.node_type in _KEEPING:
        return Scan(child, share=share)
    # Below a Gather, the plan's rows are those of one process.
    return Scan(child, drivers, runs * (1 + parent.workers_planned), share)
