"""The entry point, which returns the fingerprints of one model's SQL."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from sqlglot import exp

from dbt_weir.sql.dialect import Dialect
from dbt_weir.sql.meaning.fingerprints import Fingerprints, Term, Unnamed, digest, opaque, term
from dbt_weir.sql.meaning.random_calls import label_random_calls
from dbt_weir.sql.meaning.selects import ordered, select_prints, source_prints
from dbt_weir.sql.meaning.terms import Scope, Source, Walk, arguments, print_of
from dbt_weir.sql.parse import UnreadableError, parse_statements
from dbt_weir.sql.relations import EPHEMERAL, Relations, key_of
from dbt_weir.sql.shapes import Table
from dbt_weir.sql.trees import set_chain


@dataclass(frozen=True)
class Input:
    table: Table
    # The names that the node and its renamed columns have in the other state of the comparison.
    known_as: str
    renamed: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Meaning:
    exact: Fingerprints
    # Fingerprints that ignore which rows a formula is applied to, so that a new filter does not change every sum.
    formulas: Fingerprints
    # The names that it reads, and that none of its tables has.
    missing: frozenset[str]


def meaning_of(sql: str, dialect: Dialect, inputs: Sequence[Input], volatile: Collection[str] = ()) -> Meaning:
    """Return a query's fingerprints, which ignore layout, comments, aliases and where a node is stored.

    `volatile` names the project's own functions that return a new value on each call. This raises UnreadableError if
    the SQL cannot be analysed.
    """
    by_node = {each.table.node: each for each in inputs}
    relations = Relations(((key, name) for key, each in by_node.items() for name in each.table.relations), dialect.name)

    def table(item: exp.Expr) -> Fingerprints:
        key = key_of(item)
        node = relations.find(key) if key else None
        return _stored(by_node[node]) if node else opaque(digest("table", key, item.name))

    try:
        *before, query = parse_statements(sql, dialect.name) or [exp.Null()]
        random_calls = label_random_calls(
            query, volatile, lambda labels: _script(before, query, Walk(dialect, table, _query, False, labels))
        )
        exact, loose = (Walk(dialect, table, _query, exact, random_calls) for exact in (True, False))
        return Meaning(_script(before, query, exact), _script(before, query, loose), frozenset(exact.missing))
    except RecursionError:
        raise UnreadableError("its SQL nests too deeply to follow") from None


def _stored(stored: Input) -> Fingerprints:
    def column(name: str) -> Term:
        return term(stored.known_as, stored.renamed.get(name, name))

    columns = tuple((name, column(name)) for name in map(str.lower, stored.table.names))
    return Fingerprints(digest(stored.known_as), columns, (Unnamed(column, listed=stored.table.listed is not False),))


def _script(before: Sequence[exp.Expr], query: exp.Expr, walk: Walk) -> Fingerprints:
    scope = Scope(walk, {})
    prints = _query(query, scope)
    if not before:
        return prints
    script = [(print_of(statement, scope), statement.sql(comments=False)) for statement in before]
    return replace(prints, rows=digest(prints.rows, script))


def _query(node: exp.Expr, outer: Scope) -> Fingerprints:
    scope = Scope(outer.walk, _ctes(node, outer), outer if outer.sources else outer.outer)
    if isinstance(node, exp.Select):
        return select_prints(node, scope)
    if isinstance(node, exp.SetOperation):
        return _with_modifiers(node, _set_operation(node, scope), scope)
    if isinstance(node, exp.Subquery) and isinstance(node.this, exp.Query) and not node.args.get("pivots"):
        return _with_modifiers(node, _query(node.this, scope), scope)
    return source_prints(node, scope)


def _with_modifiers(node: exp.Expr, prints: Fingerprints, scope: Scope) -> Fingerprints:
    scope.sources.append(Source("", prints))
    if more := arguments(node, scope, "this", "expression", "distinct", "by_name", "with_", "order", "alias"):
        prints = replace(prints, rows=digest(prints.rows, prints.order, more))
    return ordered(node, prints, scope)


def _ctes(node: exp.Expr, outer: Scope) -> Mapping[str, Fingerprints]:
    clause = node.args.get("with_")
    if not clause:
        return outer.ctes
    ctes = dict(outer.ctes)
    scope = replace(outer, ctes=ctes)
    for cte in clause.expressions:
        name = cte.alias.lower()
        if name.startswith(EPHEMERAL):
            # A change to an ephemeral model is reported on that model, and not on its readers.
            continue
        may_recurse = clause.args.get("recursive") or name not in ctes
        reads_itself = any(table.name.lower() == name and not table.db for table in cte.find_all(exp.Table))
        recursive = may_recurse and reads_itself and isinstance(cte.this.unnest(), exp.SetOperation)
        if recursive:
            ctes[name] = opaque("itself")
        prints = _query(cte.this, scope).renamed([column.lower() for column in cte.alias_column_names])
        if recursive:
            whole = digest(
                prints.everything, arguments(cte, scope, "this", "alias"), arguments(clause, scope, "expressions")
            )
            prints = replace(opaque(whole), columns=tuple((own, term(whole, own)) for own, _ in prints.columns))
        ctes[name] = prints
    return ctes


def _set_operation(node: exp.Expr, scope: Scope) -> Fingerprints:
    chain = set_chain(node)
    prints = _query(chain[0].this, scope)
    for step in chain:
        prints = _combined(step, prints, _query(step.expression, scope), scope)
    return prints


def _combined(step: exp.Expr, left: Fingerprints, right: Fingerprints, scope: Scope) -> Fingerprints:
    operator = (step.key, arguments(step, scope, "this", "expression", "with_", "order", "limit", "offset"))
    if left.is_open or right.is_open or step.args.get("by_name") or len(left.columns) != len(right.columns):
        whole = digest(operator, left.everything, right.everything)
        names = dict.fromkeys(name for name, _ in (*left.columns, *(right.columns if step.args.get("by_name") else ())))
        unnamed = opaque(whole).unnamed if left.is_open or right.is_open else ()
        return Fingerprints(whole, tuple((name, term(whole, name)) for name in names), unnamed)

    def either(first: Term, second: Term) -> Term:
        if first == second and not scope.walk.exact:
            return first
        return Term(digest("either", first.whole, second.whole), digest("either", first.uncast, second.uncast))

    pairs = zip(left.columns, right.columns, strict=True)
    columns = tuple((name, either(first, second)) for (name, first), (_, second) in pairs)
    keeps_all = isinstance(step, exp.Union) and not step.args.get("distinct")
    compared = None if keeps_all else sorted(value.whole for _, value in columns)
    return Fingerprints(digest(operator, left.rows, right.rows, compared), columns)
