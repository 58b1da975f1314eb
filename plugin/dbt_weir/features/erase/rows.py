"""Writes the SQL that finds and changes the people's rows in one place.

Each change is one statement, so a run that is killed never leaves half of one.
"""

import re
from collections.abc import Callable, Collection, Iterable, Sequence

from dbt_weir.features.erase.treatment import Place
from dbt_weir.project.model import Node
from dbt_weir.state.erasures.matcher import IdMatcher, any_of
from dbt_weir.state.erasures.receipts import Action, PlaceKind
from dbt_weir.state.erasures.suppression_list import Spelling
from dbt_weir.warehouses.catalog import Column

_TEXT = re.compile(r"(?:(?:var)?char|character(?: varying)?|text|string)(?:\(\d+\))?", re.IGNORECASE)
# By its type, the value for a personal column that may not be NULL. A text gets _ERASED and the pseudonym.
_FILLERS = {
    r".*\[\]|array\(.*": "array[]",
    r"array<.*": "array()",
    r"date|timestamp.*": "'1970-01-01'",
    r"boolean": "false",
    r"u?(?:tiny|small|big|huge)?int(?:eger)?|decimal.*|numeric.*|double.*|real|float": "0",
}
_ERASED = "erased"
_TOO_SMALL_FOR_A_PSEUDONYM = re.compile(
    r"u?(?:tiny|small)int|u(?:integer|bigint|hugeint)|(?:decimal|numeric)\(\d, ?\d\)", re.IGNORECASE
)


def required_columns(nodes: Iterable[Node]) -> set[str]:
    """Return the names that any of these nodes declares not null, since a NULL in a source would fail downstream."""
    return {column.name.lower() for node in nodes for column in node.columns if column.not_null}


class RowSql:
    """`required` names the columns that may not be NULL. `columns` is for a place that the catalog does not list."""

    def __init__(self, place: Place, matcher: IdMatcher, required: Collection[str], columns: Sequence[Column] = ()):
        self._place, self._matcher, self._quote = place, matcher, matcher.engine.quote
        self._kind = matcher.engine.standard_type
        self._columns = place.columns or {column.name.lower(): column for column in columns}
        self._required = {*required, *map(str.lower, place.table.required if place.table else ())}
        # The keys that may have an erased id in a row that is not deleted.
        self._staying = place.keys if place.action is Action.PSEUDONYMISE else place.references

    def is_to_erase(self) -> str:
        """Return the condition for the rows that are still to be erased."""
        erased = self._matcher.has_erased_id(self._place.keys)
        # A source's column may have been tagged since. A model, though, may compute a value from the blanks.
        if self._place.action is Action.PSEUDONYMISE and self._place.kind is PlaceKind.SOURCE:
            return f"({erased} or {self.is_refilled()})"
        return erased

    def is_their_own(self) -> str:
        """Return the condition for the people's own rows, as opposed to those that only refer to them."""
        return self._matcher.has_erased_id([key for key in self._place.keys if key not in self._place.references])

    def is_refilled(self) -> str:
        """Return the condition for the rows with a person's pseudonym and a value in one of that person's columns."""
        filled: dict[tuple[str, ...], list[str]] = {}
        for column in self._existing(self._place.personal):
            filled.setdefault(self._owners(column), []).append(self._is_filled(column))
        return any_of(f"({self._matcher.has_pseudonym(keys)} and {any_of(tests)})" for keys, tests in filled.items())

    def update(self) -> str | None:
        """Return the statement that overwrites the rows that stay, or None if none can stay."""
        values = self._new_values(self._is_theirs)
        if not values:
            return None
        settings = ", ".join(f"{self._quote(name)} = {value}" for name, value in values.items())
        erased = self._matcher.has_erased_id(self._staying)
        return f"update {self._place.relation} set {settings} where ({erased} or {self.is_refilled()})"

    def as_if_erased(self, query: str, join: str) -> str:
        """Return a query of what `query` would give after an erasure. `join` is from `IdMatcher.joined`."""
        # Each id is tested once, however many columns depend on it.
        flags = {key.lower(): f"weir_erased_{index}" for index, key in enumerate(self._staying)}
        values = self._new_values(lambda key: flags[key.lower()])
        where = f" where not {self.is_their_own()}" if self._place.action is Action.DELETE else ""
        rows = f"from (\n{query}\n) as weir_delivered{join}{where}"
        if not values:
            return f"select weir_delivered.* {rows}"
        names = (column.name for column in self._columns.values())
        items = (f"{values[name]} as {self._quote(name)}" if name in values else self._quote(name) for name in names)
        marks = "".join(f", {self._is_theirs(key)} as {flags[key.lower()]}" for key in self._staying)
        return f"select {', '.join(items)} from (select *{marks} {rows}) as weir_marked"

    def keys_too_small(self) -> list[Column]:
        """Return the keys that would get a pseudonym, and whose type cannot hold one."""
        keys = (key for key in self._existing(self._staying) if not self._is_cleared(key))
        return [key for key in keys if _TOO_SMALL_FOR_A_PSEUDONYM.fullmatch(key.type)]

    def _new_values(self, is_theirs: Callable[[str], str]) -> dict[str, str]:
        """Return each changed column's value in any row. `is_theirs` gives the condition for an erased person's key."""
        matcher, values = self._matcher, {}

        def overwrite(column: Column, keys: Sequence[str], value: str) -> None:
            condition = " or ".join(map(is_theirs, keys))
            values[column.name] = f"case when {condition} then {value} else {self._quote(column.name)} end"

        for key in (self._columns[name.lower()] for name in self._staying):
            pseudonym = f"coalesce(cast({matcher.pseudonym(key.name)} as {key.type}), {self._quote(key.name)})"
            overwrite(key, [key.name], "null" if self._is_cleared(key) else pseudonym)
        for column in self._existing(self._place.personal):
            keys = self._owners(column)
            # With the pseudonym in it, a column that is unique for each person stays unique.
            text = f"'{_ERASED}' || coalesce({', '.join(map(matcher.pseudonym, keys))}, {matcher.text(keys[0])}, '')"
            overwrite(column, keys, self._blank(column) or text)
        for column in self._existing(self._place.hashed):
            overwrite(column, self._owners(column), matcher.digest(matcher.text(column.name), Spelling.EXACT))
        return values

    def _is_theirs(self, key: str) -> str:
        return f"({self._matcher.has_erased_id([key])} or {self._matcher.has_pseudonym([key])})"

    def _existing(self, names: Iterable[str]) -> list[Column]:
        return [self._columns[name.lower()] for name in names if name.lower() in self._columns]

    def _owners(self, column: Column) -> tuple[str, ...]:
        return self._place.owners.get(column.name.lower(), self._place.keys)

    def _is_cleared(self, key: Column) -> bool:
        """Return whether a reference becomes NULL, and not a pseudonym."""
        return self._place.action is not Action.PSEUDONYMISE and key.name.lower() not in self._required

    def _blank(self, column: Column) -> str | None:
        """Return the value that replaces a personal one, or None for a text that may not be NULL."""
        if column.name.lower() not in self._required:
            return "null"
        if _TEXT.fullmatch(self._kind(column.type)):
            return None
        fillers = (value for kind, value in _FILLERS.items() if re.fullmatch(kind, self._kind(column.type)))
        return next((f"cast({filler} as {column.type})" for filler in fillers), "null")

    def _is_filled(self, column: Column) -> str:
        name, blank = self._quote(column.name), self._blank(column)
        if _TEXT.fullmatch(self._kind(column.type)):
            return f"{name} not like '{_ERASED}%'"
        if (has_elements := self._matcher.engine.sql.has_elements) and self._kind(column.type).startswith("array"):
            return has_elements.format(value=name)
        return f"{name} is not null" if blank == "null" else f"{name} <> {blank}"
