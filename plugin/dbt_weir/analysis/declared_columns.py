"""A node's declared columns beside those that it really has.

A struct may be declared by its fields, as `address.city`, with or without a line for `address` itself. Both sides are
therefore maps from a dotted name in lower case, and a struct is opened only as far as its fields are declared.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from dbt_weir.analysis.facts import Model
from dbt_weir.analysis.node_columns import type_of
from dbt_weir.project.model import Column
from dbt_weir.sql import types
from dbt_weir.sql.dialect import Dialect
from dbt_weir.sql.shapes import Shape


class Actual(Struct, frozen=True, gc=False):
    """A column that the query or the warehouse really has."""

    name: str
    type: str | None = None
    # The type as the warehouse writes it.
    spelling: str = ""
    is_field: bool = False


class Comparison(NamedTuple):
    missing: list[Column]
    retyped: list[tuple[Column, Actual]]
    # The columns whose declared or actual type is not known.
    undecided: list[str]


def declared_columns(model: Model) -> dict[str, Column]:
    """Return the declared columns, adding each struct that is declared only through its fields."""
    columns = {column.name.lower(): column for column in model.node.columns}
    for column in model.node.columns:
        is_field = "." in column.name and column.name.lower() not in model.columns.index
        for parent in enclosing_structs(column.name) if is_field else ():
            columns.setdefault(parent.lower(), Column(parent))
    return columns


def inferred_columns(shape: Shape, declared: Mapping[str, Column], dialect: Dialect) -> dict[str, Actual]:
    spellings = {kind: _spelling(kind, dialect) for kind in {value.type for value in shape.values}}
    pairs = zip(shape.names, shape.values, strict=True)
    return _opened([Actual(name, value.type, spellings[value.type]) for name, value in pairs], declared, dialect)


def reported_columns(
    columns: Sequence[tuple[str, str]], declared: Mapping[str, Column], dialect: Dialect
) -> dict[str, Actual]:
    """Return the columns that the warehouse reports.

    BigQuery's catalog lists a struct and its fields, but its adapter describes a query by the fields alone.
    """
    listed = {name.lower(): Actual(name, type_of(kind, dialect), kind.lower()) for name, kind in columns}
    for name, _ in columns:
        for parent in enclosing_structs(name):
            if parent.lower() in declared or parent.lower().partition(".")[0] in declared:
                listed.setdefault(parent.lower(), Actual(parent))
    structs, found = _with_fields(declared), []
    for key, column in listed.items():
        parent = key.rpartition(".")[0]
        if parent not in listed or parent in structs:
            found.append(replace(column, is_field=parent in listed))
    return _opened(found, declared, dialect)


def compare(declared: Mapping[str, Column], actual: Mapping[str, Actual], dialect: Dialect) -> Comparison:
    result, opened = Comparison([], [], []), _with_fields(actual)
    for key, column in declared.items():
        if (found := actual.get(key)) is None:
            nearest = next((parent for parent in reversed(enclosing_structs(key)) if parent in actual), None)
            if nearest and nearest not in opened and _may_have_fields(actual[nearest].type):
                result.undecided.extend([column.name] if column.data_type else [])
            elif key.rpartition(".")[0] not in declared or nearest == key.rpartition(".")[0]:
                result.missing.append(column)
        elif column.data_type and column.data_type.lower() != found.spelling:
            kept = types.has_declared_type(type_of(column.data_type, dialect), found.type, dialect.types)
            if kept is None:
                result.undecided.append(found.name)
            elif not kept:
                result.retyped.append((column, found))
    return result


def _spelling(kind: str | None, dialect: Dialect) -> str:
    spelling = types.spelled(kind, dialect.types).lower() if kind and types.is_decided(kind) else ""
    return spelling or (kind or "").partition("<")[0].strip("?")


def _opened(columns: Iterable[Actual], declared: Mapping[str, Column], dialect: Dialect) -> dict[str, Actual]:
    """Return the columns by lower-case name, with the fields of each struct whose fields are declared."""
    structs = _with_fields(declared)

    def with_fields(column: Actual) -> Iterator[Actual]:
        yield column
        fields = types.fields_of(types.element_of(column.type) or column.type) if column.name.lower() in structs else ()
        for name, kind in fields or ():
            yield from with_fields(Actual(f"{column.name}.{name}", kind, _spelling(kind, dialect), is_field=True))

    opened = (each for column in columns for each in with_fields(column)) if structs else columns
    return {each.name.lower(): each for each in opened}


def _may_have_fields(kind: str | None) -> bool:
    """Whether the type may have nested fields. That includes JSON and similar types, whose keys are not listed."""
    inner = types.element_of(kind) or kind
    open_ended = ("array", "struct", "object", "map", "json", "variant", "super")
    return not types.is_decided(inner) or str(inner).startswith(open_ended)


def _with_fields(names: Iterable[str]) -> set[str]:
    return {name.rpartition(".")[0] for name in names if "." in name}


def enclosing_structs(name: str) -> list[str]:
    """Return `a` and `a.b` for `a.b.c`."""
    return [name[:index] for index, character in enumerate(name) if character == "."]
