"""The open scans of one SELECT: those that its filters bound are closed, and the others are handed up."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace
from sqlglot import exp

from dbt_weir.sql.bounds import Judge, Verdict, all_of, operands, verdict
from dbt_weir.sql.joins import Equality, Joined
from dbt_weir.sql.scope import Scope, Slot, Source
from dbt_weir.sql.shapes import Carry, Scan
from dbt_weir.sql.stars import Output
from dbt_weir.sql.steps import Reach, carried, locate


def through_select(
    select: exp.Expr, scope: Scope, joined: Joined, outputs: Sequence[Output], recent: Sequence[Source]
) -> list[Scan]:
    still_open = []
    for source in scope.sources:
        for scan in source.shape.scans:
            reach, joined_to_a_slice = _reach(source, scan, joined, scope, recent)
            found = _judge(select, source, joined, Judge(reach, scope, recent))
            if not (found.bounded or joined_to_a_slice):
                still_open.append(
                    replace(
                        scan,
                        carries=tuple(_carries(select, outputs, reach, scope)),
                        unprunable=scan.unprunable or found.unprunable,
                        capped=scan.capped or found.capped,
                    )
                )
    return still_open


def blocked(scans: Iterable[Scan], reason: str) -> tuple[Scan, ...]:
    return tuple(replace(scan, carries=tuple(_block(carry, reason) for carry in scan.carries)) for scan in scans)


def _block(carry: Carry, reason: str) -> Carry:
    return replace(carry, blocked=carry.blocked or reason)


def _reach(source: Source, scan: Scan, joined: Joined, scope: Scope, recent: Sequence[Source]) -> tuple[Reach, bool]:
    """The columns that stand for the partition column, and whether a join to a small slice already bounds it."""
    rules = scope.dialect.pruning
    reach = {(source, c.index): replace(c, padded=c.padded or source.optional) for c in scan.carries}
    if source in joined.unfilterable:
        return {
            slot: _block(carry, "an ASOF or positional join needs every row") for slot, carry in reach.items()
        }, False
    sides = [
        pair
        for left, right, reaches in _equalities(joined, scope)
        for pair in ((left, right), (right, left))
        if pair[0][0] in reaches
    ]
    for _ in scope.sources:
        for ours, theirs in sides:
            if ours not in reach or theirs[0] is source:
                continue
            if theirs[0] in recent and rules.by_join and not reach[ours].blocked:
                return reach, True
            other = replace(reach[ours], padded=True)
            if not rules.across_equalities:
                other = _block(other, "this warehouse does not carry a filter across a join")
            reach.setdefault(theirs, other)
    return reach, False


def _equalities(joined: Joined, scope: Scope) -> list[Equality]:
    found = list(joined.using)
    for condition, reaches in joined.filters:
        for node in operands(condition):
            if isinstance(node, exp.EQ) and (a := _slot(node.this, scope)) and (b := _slot(node.expression, scope)):
                found.append(Equality(a, b, reaches))
    return found


def _slot(node: exp.Expr, scope: Scope) -> Slot | None:
    found = locate(node, scope) if isinstance(node, exp.Column) and isinstance(node.this, exp.Identifier) else None
    if found is None or found.source is None or found.position is None or found.source not in scope.sources:
        return None
    return found.source, found.position


def _judge(select: exp.Expr, source: Source, joined: Joined, judge: Judge) -> Verdict:
    parts = [verdict(condition, judge) for condition, reaches in joined.filters if source in reaches]
    if having := select.args.get("having"):
        reason = "the filter comes after grouping with subtotals"
        reach = {slot: _block(carry, reason) for slot, carry in judge.reach.items()}
        parts.append(verdict(having.this, judge._replace(reach=reach) if has_subtotals(select) else judge))
    if qualify := select.args.get("qualify"):
        reach = {slot: _block(carry, "QUALIFY filters rows after they are read") for slot, carry in judge.reach.items()}
        found = verdict(qualify.this, judge._replace(reach=reach))
        # QUALIFY mostly compares a window that is ordered by the column, which is no attempt to prune.
        parts += [] if qualify.find(exp.Window) else [found]
    return all_of(parts)


def has_subtotals(select: exp.Expr) -> bool:
    group = select.args.get("group")
    return bool(group and group.find(exp.Rollup, exp.Cube, exp.GroupingSets))


def _carries(select: exp.Expr, outputs: Sequence[Output], reach: Reach, scope: Scope) -> Iterable[Carry]:
    distinct = select.args.get("distinct")
    on = distinct and distinct.args.get("on")
    partitions = [*scope.windows, *([on.expressions or [on]] if on else [])]
    for index, output in enumerate(outputs):
        if output.source and output.position is not None:
            carry = reach.get((output.source, output.position))
        elif output.expression and not output.expression.find(exp.Window, exp.AggFunc):
            carry = carried(output.expression, reach, scope)
        else:
            carry = None
        if carry is None:
            continue
        if has_subtotals(select):
            carry = _block(carry, "the filter comes after grouping with subtotals")
        if not all(any(_keeps_apart(key, output, reach, scope) for key in keys) for keys in partitions):
            carry = _block(carry, "the filter comes after a window that is not partitioned by it")
        yield replace(carry, index=index)


def _keeps_apart(key: exp.Expr, output: Output, reach: Reach, scope: Scope) -> bool:
    """Whether rows that differ in this output never share a window that is partitioned by the key."""
    if isinstance(key, exp.Column) and isinstance(key.this, exp.Identifier):
        found = locate(key, scope)
        if found.aliased is not None:
            return found.aliased is output.expression
        return (found.source, found.position) in reach
    return key == output.expression
