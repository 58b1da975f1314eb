"""The lower bounds in a query that move from run to run, and how coarsely each is rounded in time."""

from collections.abc import Iterator

from sqlglot import exp

from dbt_weir.sql.determinism import volatility
from dbt_weir.sql.parse import parse_statements
from dbt_weir.sql.relations import Relations, key_of
from dbt_weir.sql.shapes import MovingBound
from dbt_weir.sql.trees import as_lower_bound, own_nodes

_TO_A_DATE = (exp.Date, exp.TsOrDsToDate, exp.CurrentDate)
_TRUNCATIONS = (exp.DateTrunc, exp.DatetimeTrunc, exp.TimestampTrunc)


def moving_bounds(sql: str, relation: str, dialect: str) -> list[MovingBound]:
    """Return the lower bounds that follow the clock, or the newest rows of the model's own table."""
    own, found = Relations([("this", relation)], dialect), []
    for subject, bound in _lower_bounds(parse_statements(sql, dialect)[-1]):
        nodes = list(bound.walk(prune=lambda node: isinstance(node, exp.Where)))
        tables = (node for node in nodes if isinstance(node, exp.Table) and node.name)
        is_watermark = any(own.find(key_of(table)) for table in tables) or "_dbt_max_partition" in _columns(nodes)
        if (columns := _columns(list(subject.walk()))) and (is_watermark or any(map(volatility, nodes))):
            periods = frozenset(filter(None, map(_period, (*subject.walk(), *nodes))))
            found.append(MovingBound(columns, _columns(nodes), periods, is_watermark))
    return found


def _lower_bounds(query: exp.Expr) -> Iterator[tuple[exp.Expr, exp.Expr]]:
    for select in query.find_all(exp.Select):
        # These list the partitions that have changed, and the query then selects all of their rows.
        only_lists = select.find_ancestor(exp.Where) or (select.args.get("distinct") and len(select.expressions) == 1)
        if not only_lists and (where := select.args.get("where")):
            yield from filter(None, map(as_lower_bound, own_nodes(where)))


def _columns(nodes: list[exp.Expr]) -> frozenset[str]:
    return frozenset(node.name.lower() for node in nodes if isinstance(node, exp.Column))


def _period(node: exp.Expr) -> str | None:
    if isinstance(node, _TRUNCATIONS):
        return node.text("unit").lower()
    is_day = isinstance(node, (*_TO_A_DATE, exp.TimeToStr)) or (isinstance(node, exp.Cast) and node.to.is_type("date"))
    return "day" if is_day else None
