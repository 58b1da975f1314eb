"""Completes a GROUP BY that relies on a table's primary key, so that a subquery can take the table's place.

PostgreSQL lets a query that groups by a primary key select the table's other columns. A subquery has no key. Those
columns have one value in each group, so adding them to the GROUP BY changes no result.
All else stays as it was written.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from sqlglot import exp
from sqlglot.dialects.dialect import Dialect
from sqlglot.tokenizer_core import Token, TokenType

from dbt_weir.sql.parse import UnreadableError, parse_statements


class KeyedTable(NamedTuple):
    key: Collection[str]
    # In the table's order: each column's name, and whether GROUP BY accepts its type.
    columns: Mapping[str, bool]


class _Edit(NamedTuple):
    start: int
    end: int
    text: str


def with_full_grouping(sql: str, dialect_name: str, relation: str, keyed: KeyedTable) -> str:
    try:
        trees = parse_statements(sql, dialect_name)
    except UnreadableError:
        # Most queries need no change, and the warehouse refuses one that does.
        return sql
    wanted = exp.to_table(relation, dialect=dialect_name)
    reads = [
        (select, table)
        for tree in trees
        for table in tree.find_all(exp.Table)
        if (table.db.lower(), table.name.lower()) == (wanted.db.lower(), wanted.name.lower())
        and (select := table.parent_select)
        and select.args.get("group")
    ]
    tokens = Dialect.get_or_raise(dialect_name).tokenize(sql)
    edits = [edit for select, table in reads for edit in _GroupedRead(select, table, keyed, dialect_name).edits(tokens)]
    for start, end, text in sorted(edits, reverse=True):
        sql = sql[:start] + text + sql[end:]
    return sql


class _GroupedRead:
    """One read of the table by a SELECT that has a GROUP BY."""

    def __init__(self, select: exp.Select, table: exp.Table, keyed: KeyedTable, dialect_name: str) -> None:
        self._select, self._table, self._dialect = select, table, Dialect.get_or_raise(dialect_name)
        alias = table.args.get("alias")
        self._alias = alias.this if alias else table.this
        # `as c (a, b)` renames the first columns.
        renamed = dict(zip(keyed.columns, map(self._name, alias.columns if alias else ()), strict=False))
        self._columns = {renamed.get(name, name): can_group for name, can_group in keyed.columns.items()}
        self._key = {renamed.get(name, name) for name in keyed.key}

    def edits(self, tokens: Sequence[Token]) -> Iterator[_Edit]:
        group = self._select.args["group"]
        plain = {self._own(each) for item in group.expressions for each in self._grouped(item)}
        if not self._key <= plain:
            return
        # A column in a ROLLUP, a CUBE or a grouping set is grouped already, and must be NULL in the totals.
        sets = group.find_all(exp.Rollup, exp.Cube, exp.GroupingSets)
        grouped = plain | {self._own(column) for each in sets for column in each.find_all(exp.Column)}
        if added := [name for name, can_group in self._columns.items() if can_group and name not in grouped]:
            place = self._first_group_item(tokens)
            yield _Edit(place, place, "".join(f"{self._qualified(name)}, " for name in added))
        if not all(self._columns.values()):
            yield from self._aggregate_the_rest()

    def _grouped(self, item: exp.Expr) -> list[exp.Expr]:
        """Return what an item of the GROUP BY stands for. It may be an output's number or name."""
        if isinstance(item, exp.Tuple | exp.Paren):
            return [each for part in item.iter_expressions() for each in self._grouped(part)]
        outputs = [each for output in self._select.expressions for each in self._expanded(output)]
        if item.is_int:
            return [output.unalias().unnest() for output in outputs[item.to_py() - 1 :][:1]]
        if isinstance(item, exp.Column) and not item.table and not self._own(item):
            return [output.unalias().unnest() for output in outputs if output.alias.lower() == item.name.lower()]
        return [item]

    def _expanded(self, output: exp.Expr) -> list[exp.Expr]:
        if self._is_own_star(output):
            return [exp.column(name, quoted=True) for name in self._columns]
        return [output]

    def _aggregate_the_rest(self) -> Iterator[_Edit]:
        """A column that cannot be grouped by, such as one of JSON, is taken from the group's first row."""
        clauses = (*self._select.expressions, *(self._select.args.get(name) for name in ("having", "order")))
        for node in (node for clause in clauses if clause for node in clause.walk(prune=_is_aggregate)):
            is_output = node.parent is self._select
            if is_output and self._is_own_star(node):
                names = (self._value(name, is_output=True) for name in self._columns)
                yield _Edit(*_span(node), ", ".join(names))
            elif (name := self._own(node)) and not self._columns[name] and self._is_in_scope(node):
                yield _Edit(*_span(node), self._value(name, is_output=is_output))

    def _value(self, name: str, *, is_output: bool) -> str:
        if self._columns[name]:
            return self._qualified(name)
        value = f"((array_agg({self._qualified(name)}))[1])"
        return f"{value} as {exp.to_identifier(name, quoted=True).sql(self._dialect)}" if is_output else value

    def _is_in_scope(self, column: exp.Expr) -> bool:
        return column.parent_select is self._select or bool(column.args.get("table"))

    def _is_own_star(self, output: exp.Expr) -> bool:
        if isinstance(output, exp.Column):
            return output.is_star and self._name(output.args["table"]) == self._name(self._alias)
        return isinstance(output, exp.Star) and not self._select.args.get("joins")

    def _own(self, node: exp.Expr) -> str | None:
        """Return the column's name if the node may be one of this table's."""
        if not isinstance(node, exp.Column) or node.is_star:
            return None
        qualifier, name = node.args.get("table"), self._name(node.this)
        is_own = name in self._columns and (not qualifier or self._name(qualifier) == self._name(self._alias))
        return name if is_own else None

    def _name(self, identifier: exp.Expr) -> str:
        return str(self._dialect.normalize_identifier(identifier.copy()).name)

    def _qualified(self, name: str) -> str:
        return exp.Column(this=exp.to_identifier(name, quoted=True), table=self._alias.copy()).sql(self._dialect)

    def _first_group_item(self, tokens: Sequence[Token]) -> int:
        """Return where it starts in the text. The SELECT's own GROUP BY is the next in no deeper bracket."""
        depth = lowest = 0
        after = [token for token in tokens if token.start > self._table.this.meta["start"]]
        for index, token in enumerate(after):
            depth += (token.token_type is TokenType.L_PAREN) - (token.token_type is TokenType.R_PAREN)
            lowest = min(depth, lowest)
            if token.token_type is TokenType.GROUP_BY and depth == lowest:
                has_modifier = after[index + 1].token_type in (TokenType.ALL, TokenType.DISTINCT)
                return after[index + 1 + has_modifier].start
        raise UnreadableError("its GROUP BY was not found")


def _is_aggregate(node: exp.Expr) -> bool:
    is_call = isinstance(node, exp.AggFunc) or (isinstance(node, exp.Anonymous) and node.name.lower().endswith("_agg"))
    return isinstance(node, exp.Filter | exp.WithinGroup) or (is_call and not isinstance(node.parent, exp.Window))


def _span(node: exp.Expr) -> tuple[int, int]:
    parts = [part.meta for part in node.walk() if "start" in part.meta]
    return min(part["start"] for part in parts), max(part["end"] for part in parts) + 1
