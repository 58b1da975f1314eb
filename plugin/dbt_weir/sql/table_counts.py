"""How many times a query may scan each table, if no engine shares the work of a CTE among its readers."""

from collections import Counter
from collections.abc import Iterable, Mapping

from sqlglot import exp

from dbt_weir.sql.parse import UnreadableError, parse_statements
from dbt_weir.sql.relations import Relations, key_of

_Ctes = Mapping[str, Counter[str]]
# These make rows from their arguments alone. Any other function in FROM may read tables.
_GENERATORS = (exp.Unnest, exp.Values, exp.Explode, exp.Inline, exp.GenerateSeries, exp.Generator, exp.JSONTable)
_GENERATOR_NAMES = {"flatten", "split_to_table", "strtok_split_to_table", "stack", "json_tuple", "inline_outer"}


def count_scans(sql: str, dialect: str, spellings: Iterable[tuple[str, str]]) -> Counter[str] | None:
    """Return the number of scans of each node, or None if the query reads anything else or is recursive.

    `spellings` pairs each node with its relation names.
    """
    try:
        statements = parse_statements(sql, dialect)
        if len(statements) != 1:
            return None
        # On these warehouses, `from orders, orders.items` unnests an array.
        has_paths = dialect in ("bigquery", "redshift")
        return _count(statements[0], {}, Relations(spellings, dialect), has_paths)
    except UnreadableError:
        return None


def _count(query: exp.Expr, outer: _Ctes, relations: Relations, has_paths: bool) -> Counter[str]:
    count: Counter[str] = Counter()
    pending = [(query, outer)]
    while pending:
        node, ctes = pending.pop()
        if clause := node.args.get("with_"):
            ctes = dict(ctes)
            for cte in clause.expressions:
                if clause.args.get("recursive") and any(t.name == cte.alias for t in cte.find_all(exp.Table)):
                    raise UnreadableError("a recursive CTE scans its tables once in each round")
                ctes[cte.alias.lower()] = _count(cte.this, ctes, relations, has_paths)
        pending += ((child, ctes) for child in node.iter_expressions() if child is not clause)
        if isinstance(node, exp.From | exp.Join | exp.Lateral) and not _is_countable(node.this):
            raise UnreadableError("it reads from a function that may scan tables")
        if not isinstance(node, exp.Table) or isinstance(node.this, exp.GenerateSeries):
            continue
        key = key_of(node) if node.this else ("",)
        if len(key) == 1 and key[0] in ctes:
            count += ctes[key[0]]
        elif table := relations.find(key):
            count[table] += 1
        elif len(key) == 1 or not has_paths or key[0] not in _rows_in_sight(node):
            raise UnreadableError("it reads a table that is no ref or source")
    return count


def _is_countable(item: exp.Expr) -> bool:
    if isinstance(item, exp.Lateral | exp.TableFromRows):
        return _is_countable(item.this)
    if isinstance(item, exp.Func) and not isinstance(item, _GENERATORS):
        return (item.name if isinstance(item, exp.Anonymous) else item.sql_name()).lower() in _GENERATOR_NAMES
    return isinstance(item, (exp.Table, exp.Subquery, exp.Select, *_GENERATORS))


def _rows_in_sight(table: exp.Table) -> set[str]:
    """Return the aliases that are visible to a table: earlier ones in its FROM clause, and those of outer queries."""
    names = set()
    child: exp.Expr = table
    while query := child.parent:
        if isinstance(query, exp.Select) and child.arg_key != "with_":
            for clause in filter(None, (query.args.get("from_"), *(query.args.get("joins") or ()))):
                if clause is child:
                    break
                names.add(clause.this.alias_or_name.lower())
                if isinstance(clause.this, exp.Unnest):
                    names.update(name.lower() for name in clause.this.alias_column_names)
        child = query
    return names
