"""Finds and changes the people's rows in one place. Each change is one statement, so a kill leaves no half of it."""

import csv
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path

import msgspec

from dbt_weir.operations.erase.catalog import Field
from dbt_weir.operations.erase.ledger import Finder, Spelling, as_text
from dbt_weir.operations.erase.places import Place
from dbt_weir.ports import Connection
from dbt_weir.reports.erasure import Action, Copy
from dbt_weir.warehouses.quoting import literal, quoted

_TEXT = re.compile(r"(?:var)?char(?:\(\d+\))?", re.IGNORECASE)
# What stands in a personal column that may not be NULL, by its type.
_FILLERS = {
    r"date|timestamp.*": "'1970-01-01'",
    r"boolean": "false",
    r".*\[\]": "[]",
    r"u?(?:tiny|small|big|huge)?int(?:eger)?|decimal.*|double|real|float": "0",
}
_ERASED = "erased"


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
    for field in _personal(place):
        filled.setdefault(_owners(place, field), []).append(_is_filled(field, required))
    tests = (f"({finder.pseudonymous(keys)} and ({' or '.join(each)}))" for keys, each in filled.items())
    return f"({' or '.join(tests) or 'false'})"


def _owners(place: Place, field: Field) -> tuple[str, ...]:
    return tuple(map(quoted, place.owners.get(field.name.lower(), place.keys)))


def change(place: Place, finder: Finder, required: Collection[str]) -> str:
    assert place.listed
    condition, fields = theirs(place, finder, required), place.listed.fields
    if place.action is Action.DELETE:
        return f"delete from {place.relation} where {condition}"
    keys = [fields[key.lower()] for key in place.keys]
    pseudonyms = [finder.pseudonym(quoted(key.name)) for key in keys]
    values = {
        key.name: f"coalesce(cast({pseudonym} as {key.type}), {quoted(key.name)})"
        for key, pseudonym in zip(keys, pseudonyms, strict=True)
    }
    values |= {field.name: _overwritten(place, field, finder, required) for field in _personal(place)}
    values |= {name: finder.digest(as_text(quoted(name)), Spelling.EXACT) for name in place.hashed}
    settings = ", ".join(f"{quoted(name)} = {value}" for name, value in values.items())
    if place.kind is not Copy.SOURCE:
        condition += f" or {refilled(place, finder, required)}"
    return f"update {place.relation} set {settings} where {condition}"


def _overwritten(place: Place, field: Field, finder: Finder, required: Collection[str]) -> str:
    keys = _owners(place, field)
    # With the pseudonym in it, a column that is unique for each person stays so.
    text = f"'{_ERASED}' || coalesce({', '.join(map(finder.pseudonym, keys))}, {as_text(keys[0])}, '')"
    blank = _blank(field, required) or text
    if len(keys) == len(place.keys):
        return blank
    return f"case when {finder.erased(keys)} or {finder.pseudonymous(keys)} then {blank} else {quoted(field.name)} end"


def _personal(place: Place) -> list[Field]:
    fields = place.listed.fields if place.listed else {}
    return [fields[name.lower()] for name in place.personal if name.lower() in fields]


def _blank(field: Field, required: Collection[str]) -> str | None:
    """None for text that may not be NULL."""
    if field.nullable and field.name.lower() not in required:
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


def spellings(connection: Connection, place: Place, finder: Finder, digests: Sequence[str]) -> Iterator[str]:
    """How the place writes these ids. They come back in a result, which nothing logs."""
    for key in map(quoted, place.keys):
        wanted = finder.among(key, digests, Spelling.ANY)
        yield from (
            text for (text,) in connection.query(f"select distinct {as_text(key)} from {place.relation} where {wanted}")
        )


def seed_ids(path: Path, delimiter: str, keys: Collection[str]) -> list[list[str]]:
    """The key cells of each row. A file that lacks a key column is searched whole."""
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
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
