"""UNION, INTERSECT and EXCEPT, by position and by name."""

from collections.abc import Sequence

from msgspec.structs import replace
from sqlglot import exp

from dbt_weir.sql import types, values
from dbt_weir.sql.shapes import Rest, Scan, Shape, distinct_scans
from dbt_weir.sql.values import Flow, Value

_NULL = Value(type=types.NULL)


def combine(operation: exp.Expr, branches: Sequence[Shape]) -> Shape:
    """Apply one set operator to its branches. In an EXCEPT, only the first branch supplies values."""
    by_name = bool(operation.args.get("by_name"))
    names = _names(operation, branches) if by_name else branches[0].names
    contributors = branches[:1] if isinstance(operation, exp.Except) else branches
    gap = _gap(branches, by_name)
    places = [_places(names, branch, by_name) for branch in branches]

    if gap and not by_name and len(contributors) > 1:
        # Positions cannot be matched up, so any column may hold any other.
        columns = (
            values.unresolved(gap, (value for contributor in contributors for value in contributor.values)),
        ) * len(names)
    else:
        columns = tuple(
            values.either([_at(g, p[index], name) for g, p in zip(contributors, places, strict=False)], Flow.DIRECT)
            for index, name in enumerate(names)
        )
    if len(contributors) < len(branches):
        columns = tuple(
            replace(value, type=None if gap else _widest(branches, places, index))
            for index, value in enumerate(columns)
        )
    rows = frozenset().union(*(branch.rows for branch in branches))
    if operation.args.get("distinct") or not isinstance(operation, exp.Union):
        rows = rows.union(*(value.edges for branch in branches for value in branch.values))
    scans = [
        replace(scan, links=(), unknown=True) if gap and not by_name else _moved(scan, place)
        for branch, place in zip(branches, places, strict=True)
        for scan in branch.scans
    ]
    unlisted = any(branch.unlisted for branch in (contributors if by_name else branches[:1]))
    rests = (
        contributors[0].rests if len(contributors) == 1 else (Rest(gap),) if gap and unlisted else _stale(contributors)
    )
    return Shape(
        names,
        columns,
        rests,
        rows,
        distinct_scans(scans),
        recent=all(contributor.recent for contributor in contributors),
    )


def _widest(branches: Sequence[Shape], places: list[list[int | None]], index: int) -> str | None:
    return types.common(_at(branch, place[index], "").type for branch, place in zip(branches, places, strict=True))


def _stale(contributors: Sequence[Shape]) -> tuple[Rest, ...]:
    """Return the columns that a stale catalog may lack. They still come through a `*`, at unknown positions."""
    rests = dict.fromkeys(rest for contributor in contributors for rest in contributor.rests if rest.listed)
    return tuple({**rests, Rest("a set operation", listed=True): None}) if rests else ()


def _gap(branches: Sequence[Shape], by_name: bool) -> str | None:
    if unlisted := next((branch.unlisted for branch in branches if branch.unlisted), None):
        return unlisted.reason
    if not by_name and len({len(branch.names) for branch in branches}) > 1:
        return "the branches of a set operation have different numbers of columns; the catalog may be stale"
    return None


def _names(operation: exp.Expr, branches: Sequence[Shape]) -> tuple[str, ...]:
    if listed := operation.args.get("on"):
        return tuple(column.name for column in listed)
    first = branches[0].names
    if operation.text("kind").upper() == "INNER":
        everywhere = set.intersection(*({name.lower() for name in branch.names} for branch in branches))
        return tuple(name for name in first if name.lower() in everywhere)
    if operation.text("side").upper() == "LEFT":
        return first
    spellings: dict[str, str] = {}
    for branch in branches:
        for name in branch.names:
            spellings.setdefault(name.lower(), name)
    return tuple(spellings.values())


def _places(names: Sequence[str], branch: Shape, by_name: bool) -> list[int | None]:
    """Return the position in one branch of each column of the result."""
    if not by_name:
        return list(range(len(names)))
    own = {name.lower(): index for index, name in enumerate(branch.names)}
    return [own.get(name.lower()) for name in names]


def _at(branch: Shape, place: int | None, name: str) -> Value:
    if place is not None:
        return branch.values[place]
    return values.unresolved(branch.unlisted.reason, [branch.unlisted.column(name)]) if branch.unlisted else _NULL


def _moved(scan: Scan, places: list[int | None]) -> Scan:
    return replace(scan, links=tuple(replace(c, index=places.index(c.index)) for c in scan.links if c.index in places))
