"""The fingerprint of one expression, with each name replaced by what it stands for."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from sqlglot import exp

from dbt_weir.sql.deadline import Deadline
from dbt_weir.sql.dialect import Dialect
from dbt_weir.sql.meaning.fingerprints import Fingerprints, Term, digest, tagged, term
from dbt_weir.sql.trees import operands

# What these return depends on the other rows. A function that sqlglot does not know may be an aggregate.
_OVER_ROWS = (exp.AggFunc, exp.Window, exp.Anonymous)


@dataclass
class Walk:
    """What all the scopes of one query share."""

    dialect: Dialect
    table: Callable[[exp.Expr], Fingerprints]
    query: "Callable[[exp.Expr, Scope], Fingerprints]"
    # If this is False, a column's fingerprint covers only its formula, and not the rows that it is applied to.
    exact: bool
    # The label of each random call, by the id() of its node.
    random_calls: Mapping[int, object]
    # The names that no table in scope has.
    missing: set[str] = field(default_factory=set)
    deadline: Deadline = field(default_factory=Deadline)


@dataclass
class Source:
    alias: str
    prints: Fingerprints

    @cached_property
    def named(self) -> dict[str, Term]:
        return dict(reversed(self.prints.columns))


@dataclass
class Scope:
    walk: Walk
    ctes: Mapping[str, Fingerprints]
    outer: "Scope | None" = None
    sources: list[Source] = field(default_factory=list)
    # The select list's own names, and whether they may hide a table's column, as in GROUP BY on some warehouses.
    aliases: dict[str, Term] = field(default_factory=dict)
    past_select_list: bool = False
    # A right or full join, after which a shared column may come from either side.
    pads_left: bool = False
    windows: dict[str, exp.Expr] = field(default_factory=dict)
    rows: str = ""

    @property
    def everything(self) -> list[str]:
        return [source.prints.everything for source in self.sources]

    def outwards(self) -> Iterator[tuple[int, "Scope"]]:
        scope: Scope | None = self
        depth = 0
        while scope:
            yield depth, scope
            scope, depth = scope.outer, depth + 1

    def source(self, alias: str) -> Source | None:
        return next((source for source in self.sources if source.alias == alias), None)


def value_of(node: exp.Expr, scope: Scope) -> Term:
    scope.walk.deadline.check()
    while isinstance(node, exp.Paren | exp.Alias):
        node = node.this
    if id(node) in scope.walk.random_calls:
        # A random value that is computed before a join is shared by all the rows that the join makes from its row.
        joined = sum(source.prints.width for source in scope.sources) if scope.walk.exact else None
        return term("draw", node.key, arguments(node, scope), scope.walk.random_calls[id(node)], joined)
    if isinstance(node, exp.Column):
        return _column(node, scope)
    if isinstance(node, exp.Query):
        inner = scope.walk.query(node, scope)
        return term("query", inner.rows, [value.whole for _, value in inner.columns], inner.others, inner.order)
    if isinstance(node, exp.And | exp.Or):
        return term(node.key, sorted(value_of(part, scope).whole for part in operands(node, type(node))))
    if isinstance(node, exp.Cast):
        inner_print = digest("try", found) if (found := print_of(node.this, scope)) and node.key != "cast" else found
        return Term(digest(inner_print, arguments(node, scope, "this")), inner_print)
    return term(node.key, _special(node, scope) or arguments(node, scope), _context(node, scope))


def print_of(node: exp.Expr, scope: Scope) -> str:
    return value_of(node, scope).whole


def arguments(node: exp.Expr, scope: Scope, *skipped: str) -> list[tuple[str, object]]:
    """Return every argument but the skipped ones, so that unexpected syntax still changes the fingerprint."""

    def plain(value: object) -> object:
        if isinstance(value, exp.Expr):
            return print_of(value, scope)
        if isinstance(value, list):
            return [plain(item) for item in value]
        return str(value).lower() if is_keyword else value

    is_keyword = isinstance(node, exp.Var | exp.Anonymous | exp.Join | exp.Window | exp.WindowSpec)
    used = (item for item in node.args.items() if item[1] not in (None, False, []) and item[0] not in skipped)
    return sorted((key, plain(value)) for key, value in used)


def _special(node: exp.Expr, scope: Scope) -> object:
    if isinstance(node, exp.Identifier):
        return [node.name if node.quoted else node.name.lower()]
    if isinstance(node, exp.Table):
        return [scope.walk.table(node).rows, arguments(node, scope, "this", "db", "catalog")]
    if isinstance(node, exp.Window) and node.text("alias").lower() in scope.windows:
        return [arguments(node, scope, "alias"), *(arguments(w, scope, "this", "alias") for w in _bases(node, scope))]
    if isinstance(node, exp.EQ | exp.NEQ):
        return sorted(print_of(side, scope) for side in node.iter_expressions())
    if isinstance(node, exp.In) and node.expressions:
        return [sorted(print_of(item, scope) for item in node.expressions), arguments(node, scope, "expressions")]
    return None


def _bases(window: exp.Expr, scope: Scope) -> Iterator[exp.Expr]:
    """Yield the named window that this one builds on, then the window that that one builds on, and so on."""
    unused = dict(scope.windows)
    while base := unused.pop(window.text("alias").lower(), None):
        yield base
        window = base


def _context(node: exp.Expr, scope: Scope) -> object:
    if isinstance(node, exp.Columns) or (isinstance(node, exp.Star) and not isinstance(node.parent, exp.Count)):
        return scope.everything
    return scope.rows if scope.walk.exact and isinstance(node, _OVER_ROWS) else None


def _column(node: exp.Column, scope: Scope) -> Term:
    """Resolve a dotted name. Any part but the last may be a table's alias, and parts after the column are fields."""
    parts = [part.name.lower() for part in node.parts]
    for depth, level in scope.outwards():
        for index, part in enumerate(parts[:-1]):
            if source := level.source(part):
                name, *fields = parts[index + 1 :]
                found = term("row", source.prints.everything) if name == "*" else _in_sources(name, [source], level)
                if found is None:
                    scope.walk.missing.add(name)
                return _reached(found or source.prints.guess(name), depth, fields, node)
    return _reached(_unqualified(parts[0], scope), 0, parts[1:], node)


def _reached(value: Term, depth: int, fields: list[str], node: exp.Column) -> Term:
    if fields:
        # A JSON key's letter case counts.
        value = term("field", value.whole, [part.name for part in node.parts[-len(fields) :]])
    return tagged(value, "outer", depth) if depth else value


def _in_sources(name: str, sources: list[Source], scope: Scope) -> Term | None:
    found = [source.named[name] for source in sources if name in source.named]
    if found and not scope.pads_left:
        return found[0]
    found += [source.prints.guess(name) for source in sources if name not in source.named and source.prints.is_open]
    return _one_of(found) if found else None


def _unqualified(name: str, scope: Scope) -> Term:
    """Resolve a name with no table. If it is ambiguous, its fingerprint depends on everything that it may mean."""
    found = []
    for depth, level in scope.outwards():
        is_certain = any(name in source.named for source in level.sources)
        row = None if is_certain else level.source(name)
        here = [
            _in_sources(name, level.sources, level),
            level.aliases.get(name) if level.past_select_list or not is_certain else None,
            term("row", row.prints.everything) if row else None,
        ]
        found += [tagged(value, "outer", depth) if depth else value for value in here if value]
        if is_certain:
            break
    if not found:
        scope.walk.missing.add(name)
        found = [source.prints.guess(name) for source in scope.sources] or [term("name", name)]
    return _one_of(found)


def _one_of(values: list[Term]) -> Term:
    distinct = list(dict.fromkeys(values))
    return distinct[0] if len(distinct) == 1 else term("one of", distinct)
