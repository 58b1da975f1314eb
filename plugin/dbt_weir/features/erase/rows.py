"""Finds and changes the people's rows in one place. Each change is one statement, so a kill leaves no half of it."""

import csv
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

import msgspec

from dbt_weir.features.erase.catalog import Field
from dbt_weir.features.erase.treatment import Place
from dbt_weir.files import open_text
from dbt_weir.project.model import Node
from dbt_weir.state.erasures.receipts import Action, Copy
from dbt_weir.state.erasures.suppression_list import Finder, Spelling, as_text
from dbt_weir.warehouses.connection import Connection
from dbt_weir.warehouses.quoting import literal, quoted

_TEXT = re.compile(r"(?:(?:var)?char|character(?: varying)?|text)(?:\(\d+\))?", re.IGNORECASE)
# What stands in a personal column that may not be NULL, by its type.
_FILLERS = {
    r"date|timestamp.*": "'1970-01-01'",
    r"boolean": "false",
    r".*\[\]": "[]",
    r"u?(?:tiny|small|big|huge)?int(?:eger)?|decimal.*|numeric.*|double.*|real|float": "0",
}
_ERASED = "erased"
_TOO_SMALL_FOR_A_PSEUDONYM = re.compile(r"u?(?:tiny|small)int|u(?:integer|bigint|hugeint)", re.IGNORECASE)


def required_columns(nodes: Iterable[Node]) -> set[str]:
    """By name alone, since a NULL in a source would fail a not_null test further down."""
    return {column.name.lower() for node in nodes for column in node.columns if column.not_null}


def theirs(place: Place, finder: Finder, required: Collection[str]) -> str:
    """The condition for the rows that are still to be erased. `required` names the columns that may not be NULL."""
    erased = finder.erased([quoted(key) for key in place.keys])
    if place.action is not Action.PSEUDONYMISE or place.kind is not Copy.SOURCE:
        return erased
    # A column may have been tagged since. In a model, though, a rebuild may compute a value from the blanks.
    return f"({erased} or {refilled(place, finder, required)})"


def refilled(place: Place, finder: Finder, required: Collection[str]) -> str:
    """The condition for the rows that have a person's pseudonym, and a value in one of that person's columns."""
    filled: dict[tuple[str, ...], list[str]] = {}
    for field in _personal(place, place.listed.fields if place.listed else {}):
        filled.setdefault(_owners(place, field), []).append(_is_filled(field, required))
    tests = (f"({finder.pseudonymous(keys)} and ({' or '.join(each)}))" for keys, each in filled.items())
    return f"({' or '.join(tests) or 'false'})"


def _owners(place: Place, field: Field) -> tuple[str, ...]:
    return tuple(map(quoted, place.owners.get(field.name.lower(), place.keys)))


def own(place: Place, finder: Finder) -> str:
    """The condition for the people's own rows."""
    return finder.erased([quoted(key) for key in place.own_keys])


def overwrite(place: Place, finder: Finder, required: Collection[str]) -> str | None:
    """The statement for the rows that stay, if any can. Run it first: a foreign key may hold their own row back."""
    assert place.listed
    values = _overwritten(place, place.listed.fields, finder, required, partial(_is_marked, finder))
    if not values:
        return None
    settings = ", ".join(f"{quoted(name)} = {value}" for name, value in values.items())
    erased = finder.erased([quoted(key) for key in _staying(place)])
    return f"update {place.relation} set {settings} where {erased} or {refilled(place, finder, required)}"


def without_them(
    place: Place, fields: Mapping[str, Field], finder: Finder, required: Collection[str], relation: str
) -> str:
    """A query of the relation as it would be after the erasure. `fields` may be empty where rows are only deleted."""
    finder, join = finder.joined()
    # Each id is tested once, however many columns depend on it.
    flags = {quoted(key): f"weir_erased_{index}" for index, key in enumerate(_staying(place))}
    values = _overwritten(place, fields, finder, required, flags.__getitem__)
    names = [field.name for field in fields.values()]
    columns = (f"{values[name]} as {quoted(name)}" if name in values else quoted(name) for name in names)
    marks = "".join(f", {_is_marked(finder, key)} as {flag}" for key, flag in flags.items())
    kept = f" where not {own(place, finder)}" if place.action is Action.DELETE else ""
    rows = f"from {relation} as weir_delivered{join}{kept}"
    if not values:
        return f"select weir_delivered.* {rows}"
    return f"select {', '.join(columns)} from (select *{marks} {rows}) as weir_marked"


def too_small(place: Place, required: Collection[str]) -> list[Field]:
    """The keys that would get a pseudonym, and whose type cannot hold one."""
    fields = place.listed.fields if place.listed else {}
    keys = (fields[key.lower()] for key in _staying(place) if key.lower() in fields)
    small = (field for field in keys if _TOO_SMALL_FOR_A_PSEUDONYM.fullmatch(field.type))
    return [field for field in small if not _is_cleared(place, field, required)]


def _is_cleared(place: Place, key: Field, required: Collection[str]) -> bool:
    return place.action is not Action.PSEUDONYMISE and _may_be_null(key, required)


def _staying(place: Place) -> tuple[str, ...]:
    """The keys that may have the id in a row that is not deleted."""
    return place.keys if place.action is Action.PSEUDONYMISE else place.references


def _is_marked(finder: Finder, key: str) -> str:
    return f"({finder.erased([key])} or {finder.pseudonymous([key])})"


def _overwritten(
    place: Place,
    fields: Mapping[str, Field],
    finder: Finder,
    required: Collection[str],
    is_marked: Callable[[str], str],
) -> dict[str, str]:
    """By column, its new value in any row. `is_marked` gives the condition for a key that is an erased person's."""
    values = {}
    for field in (fields[key.lower()] for key in _staying(place)):
        key = quoted(field.name)
        pseudonym = f"coalesce(cast({finder.pseudonym(key)} as {field.type}), {key})"
        values[field] = [key], "null" if _is_cleared(place, field, required) else pseudonym
    for field in _personal(place, fields):
        keys = _owners(place, field)
        # With the pseudonym in it, a column that is unique for each person stays so.
        text = f"'{_ERASED}' || coalesce({', '.join(map(finder.pseudonym, keys))}, {as_text(keys[0])}, '')"
        values[field] = list(keys), _blank(field, required) or text
    for field in (fields[name.lower()] for name in place.hashed if name.lower() in fields):
        values[field] = list(_owners(place, field)), finder.digest(as_text(quoted(field.name)), Spelling.EXACT)
    return {
        field.name: f"case when {' or '.join(map(is_marked, keys))} then {value} else {quoted(field.name)} end"
        for field, (keys, value) in values.items()
    }


def _may_be_null(field: Field, required: Collection[str]) -> bool:
    return field.nullable and field.name.lower() not in required


def _personal(place: Place, fields: Mapping[str, Field]) -> list[Field]:
    return [fields[name.lower()] for name in place.personal if name.lower() in fields]


def _blank(field: Field, required: Collection[str]) -> str | None:
    """None for text that may not be NULL."""
    if _may_be_null(field, required):
        return "null"
    if _TEXT.fullmatch(field.type):
        return None
    filler = next((value for kind, value in _FILLERS.items() if re.fullmatch(kind, field.type, re.IGNORECASE)), None)
    return f"cast({filler} as {field.type})" if filler else "null"


def _is_filled(field: Field, required: Collection[str]) -> str:
    name, blank = quoted(field.name), _blank(field, required)
    if _TEXT.fullmatch(field.type):
        return f"coalesce({name} not like '{_ERASED}%', false)"
    return f"{name} is not null" if blank == "null" else f"coalesce({name} <> {blank}, false)"


def spellings(connection: Connection, place: Place, key: str, finder: Finder, digests: Sequence[str]) -> list[str]:
    """How the key writes these ids. They come back in a result, which nothing logs."""
    wanted = finder.among(quoted(key), digests, Spelling.ANY)
    found = connection.query(f"select distinct {as_text(quoted(key))} from {place.relation} where {wanted}")
    return [text for (text,) in found]


def seed_ids(path: Path, delimiter: str, keys: Collection[str]) -> list[list[str]]:
    """The key cells of each row. A file that lacks a key column is searched whole."""
    with open_text(path, newline="") as file:
        header, *rows = [*csv.reader(file, delimiter=delimiter)] or [[]]
    wanted = {key.lower() for key in keys}
    columns = [index for index, name in enumerate(header) if name.strip().lower() in wanted]
    everywhere = len(columns) < len(wanted)
    return [[cell.strip() for index, cell in enumerate(row) if everywhere or index in columns] for row in rows]


def rejected_samples(
    connection: Connection, place: Place, models: Collection[str], is_theirs: Callable[[str], bool]
) -> list[str]:
    """A condition for each sample of these models that shows an erased id. A test may have renamed the key."""
    return [
        f"(release_id = {literal(release)} and test_id = {literal(test)} and row_index = {int(index)})"
        for model, release, test, index, data in connection.query(
            f"select model_id, release_id, test_id, row_index, row_data from {place.relation}"
        )
        if model in models and any(value and is_theirs(value.strip()) for value in msgspec.json.decode(data).values())
    ]
