"""How many times a query may scan each table, if no engine shares the work of a CTE among its readers."""

from collections import Counter
from collections.abc import Iterable, Mapping

from sqlglot import exp

from dbt_weir.sql.parse import UnreadableError, parse_statements
from dbt_weir.sql.relations import Relations, key_of

_Ctes = Mapping[str, Counter[str]]


def count_scans(sql: str, dialect: str, spellings: Iterable[tuple[str, str]]) -> Counter[str] | None:
    """By node. `spellings` pairs a node with a relation name. None if it reads anything else, or recurses."""
    try:
        statements = parse_statements(sql, dialect)
        if len(statements) != 1:
            return None
        aliases = {table.alias_or_name.lower() for table in statements[0].find_all(exp.Table, exp.Unnest)}
        # There `from orders, orders.items` opens an array.
        rows = aliases if dialect in ("bigquery", "redshift") else set()
        return _count(statements[0], {}, Relations(spellings, dialect), rows)
    except UnreadableError:
        return None


def _count(query: exp.Expr, outer: _Ctes, relations: Relations, rows: set[str]) -> Counter[str]:
    count: Counter[str] = Counter()
    pending = [(query, outer)]
    while pending:
        node, ctes = pending.pop()
        if clause := node.args.get("with_"):
            ctes = dict(ctes)
            for cte in clause.expressions:
                if clause.args.get("recursive") and any(t.name == cte.alias for t in cte.find_all(exp.Table)):
                    raise UnreadableError("a recursive CTE scans its tables once in each round")
                ctes[cte.alias.lower()] = _count(cte.this, ctes, relations, rows)
        pending += ((child, ctes) for child in node.iter_expressions() if child is not clause)
        if not isinstance(node, exp.Table) or isinstance(node.this, exp.GenerateSeries):
            continue
        key = key_of(node) if node.this else ("",)
        if len(key) == 1 and key[0] in ctes:
            count += ctes[key[0]]
        elif table := relations.find(key):
            count[table] += 1
        elif len(key) == 1 or key[0] not in rows:
            raise UnreadableError("it reads a table that is no ref or source")
    return count
