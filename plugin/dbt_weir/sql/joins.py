"""A FROM clause with its joins: which tables are in scope, and which of them each condition can filter."""

from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace
from sqlglot import exp

from dbt_weir.sql import values
from dbt_weir.sql.expressions import evaluate_all
from dbt_weir.sql.parse import UnreadableError
from dbt_weir.sql.scope import Scope, Slot, Source, name_of
from dbt_weir.sql.shapes import Rest
from dbt_weir.sql.sources import source_of
from dbt_weir.sql.values import Flow

MAX_TABLES = 1_000


class Filter(NamedTuple):
    condition: exp.Expr
    # The tables whose rows it can drop before they are joined. ON cannot filter the kept side of an outer join.
    reaches: list[Source]


class Equality(NamedTuple):
    left: Slot
    right: Slot
    reaches: list[Source]


@dataclass
class Joined:
    filters: list[Filter] = field(default_factory=list)
    using: list[Equality] = field(default_factory=list)
    # Tables that must be read whole to match their rows, as in a positional join.
    unfilterable: list[Source] = field(default_factory=list)
    fully_outer: list[Source] = field(default_factory=list)


def read_from(select: exp.Expr, scope: Scope) -> Joined:
    joined = Joined()
    if clause := select.args.get("from_"):
        _add(clause.this, scope, joined)
    _add_attached(select, 0, scope, joined)
    return joined


def _add(item: exp.Expr, scope: Scope, joined: Joined) -> None:
    start = len(scope.sources)
    if start >= MAX_TABLES:
        raise UnreadableError(f"its SQL joins more than the limit of {MAX_TABLES:,} tables in one FROM clause")
    # Brackets around joins only group them, unless they have an alias, which makes them a subquery.
    if isinstance(item, exp.Subquery) and not item.alias and not item.args.get("pivots") and _is_join(item.this):
        _add(item.this, scope, joined)
    else:
        scope.sources.append(source_of(item, scope))
        if trace_source := scope.context.trace_source:
            trace_source(item, scope.sources[-1])
    _add_attached(item, start, scope, joined)


def _is_join(node: exp.Expr) -> bool:
    return isinstance(node, exp.Table) or (isinstance(node, exp.Subquery) and bool(node.args.get("joins")))


def _add_attached(holder: exp.Expr, start: int, scope: Scope, joined: Joined) -> None:
    """Add the joins that follow an item. USING matches tables from position `start` on, and a comma resets that."""
    for join in holder.args.get("joins") or ():
        if not any(value for key, value in join.args.items() if key != "this"):
            start = len(scope.sources)
        _join(join, start, scope, joined)
    for lateral in holder.args.get("laterals") or ():
        _add(lateral, scope, joined)


def _join(join: exp.Join, start: int, scope: Scope, joined: Joined) -> None:
    left = list(scope.sources)
    _add(join.this, scope, joined)
    right = scope.sources[len(left) :]
    side, kind, method = join.side, join.kind, join.method
    reaches = {"LEFT": right, "RIGHT": left, "FULL": []}.get(side, left + right)
    if kind in ("SEMI", "ANTI"):
        reaches = right if kind == "ANTI" else left + right
    joined.fully_outer += left + right if side == "FULL" else []
    if method in ("POSITIONAL", "ASOF"):
        joined.unfilterable += right if method == "ASOF" else left + right
    if join.args.get("pivots"):
        right[-1].rests += (Rest("a pivot of a join is not modelled"),)

    for value in evaluate_all([join.args.get("on"), join.args.get("match_condition")], scope):
        scope.filter_by(value)
    if condition := join.args.get("on"):
        joined.filters.append(Filter(condition, reaches))
    near = left[start:]
    pairs = [_merge(name, near, right, side, scope) for name in _shared_names(join, near, right, scope) if near]
    joined.using += (Equality(*pair, reaches) for pair in pairs)
    if pairs:
        near[0].leading = list(dict.fromkeys([*(kept for kept, _ in pairs), *near[0].leading]))

    for source in right:
        source.is_semi_joined = kind in ("SEMI", "ANTI")
    for source in {"LEFT": right, "RIGHT": left, "FULL": left + right}.get(
        "FULL" if method == "POSITIONAL" else side, []
    ):
        source.optional = True
        source.merged = {index: values.nullable(value) for index, value in source.merged.items()}
        source.values = [values.nullable(value) for value in source.values]


def _shared_names(join: exp.Join, left: list[Source], right: list[Source], scope: Scope) -> list[str]:
    if join.method != "NATURAL":
        return [name_of(column.find(exp.Identifier), scope.dialect) for column in join.args.get("using") or ()]
    if any(not rest.listed for source in left + right for rest in source.rests):
        # Any known column of one side may be merged with an unknown column of the other.
        reason = "a NATURAL join of a table whose columns are not known"
        for source in left + right:
            source.values = [values.unresolved(reason, [value]) for value in source.values]
            source.rests = (Rest(reason),)
    names = (name for source in left for index, name in enumerate(source.names) if index not in source.hidden)
    return [name for name in dict.fromkeys(names) if any(source.index(name) is not None for source in right)]


def _merge(name: str, left: list[Source], right: list[Source], side: str, scope: Scope) -> tuple[Slot, Slot]:
    """Merge the two columns that USING names into one, and return both."""
    (kept, i), (other, j) = _slot(name, left, scope), _slot(name, right, scope)
    ours, theirs = kept.merged.get(i) or kept.values[i], other.merged.get(j) or other.values[j]
    scope.filter_by(ours)
    scope.filter_by(theirs)
    kept.merged[i] = {"RIGHT": theirs, "FULL": values.either([ours, theirs], Flow.INTACT)}.get(side, ours)
    if ours.type != theirs.type and side != "FULL":
        # Warehouses differ on whether it takes one side's type or the wider.
        kept.merged[i] = replace(kept.merged[i], type=None)
    other.shadowed.add(j)
    return (kept, i), (other, j)


def _slot(name: str, sources: list[Source], scope: Scope) -> Slot:
    for source in sources:
        if (index := source.index(name)) is not None and index not in source.shadowed and not source.is_semi_joined:
            return source, index
    side = Scope(scope.context, scope.ctes)
    side.sources = sources
    found = side.find_bare(name)
    source = found.source or sources[0]
    return source, source.add(name, found.value)
