"""The nested fields of a table's structs, as YAML and BigQuery's catalog list them: `contact.email`."""

from collections.abc import Iterator

from dbt_weir.analysis.declared_columns import enclosing_structs
from dbt_weir.analysis.facts import Model
from dbt_weir.analysis.lineage import behind_stars
from dbt_weir.sql.values import Flow


def unanswered_fields(model: Model) -> dict[str, str]:
    """Return each field that has not said whether it is personal, as it is written, by its name in lower case."""
    node, columns = model.node, model.columns
    listed = (*(name for name, _ in node.described or ()), *(column.name for column in node.columns))
    names = {name.lower(): name for name in listed if "." in name and name.lower() not in columns.index}
    # A struct inside a struct is judged by its own fields.
    outer = {key.rpartition(".")[0] for key in names}
    answered = answered_places(model) if names else set()
    return {
        key: name
        for key, name in names.items()
        if columns.has(key) and key not in outer and answered.isdisjoint(with_its_structs(key))
    }


def answered_places(model: Model) -> set[str]:
    """Return the columns and fields that have or inherit a tag, say `pii: false`, or are declassified."""
    marks = model.facts.marks.of(model.node.id)
    answered = {".".join((column, *mark.path)) for column, each in marks.items() for mark in each}
    return answered | {column.name.lower() for column in model.node.columns if column.not_pii or column.declassify}


def with_its_structs(key: str) -> list[str]:
    return [*enclosing_structs(key), key]


def upstream_fields(model: Model, key: str) -> Iterator[tuple[Model, str]]:
    """Yield the same field in each table from which its struct is copied, directly or not."""
    pending, seen = [(model, key)], set()
    while pending:
        reader, field = pending.pop()
        struct, _, path = field.partition(".")
        value = reader.value_of(struct)
        for edge in value.edges if value else ():
            if edge.flow <= Flow.INTACT and edge not in seen:
                seen.add(edge)
                parent = model.facts.model(behind_stars(edge, model.facts.graph)[0])
                pending.append((parent, ".".join((edge.column.lower(), *edge.path, path))))
                yield pending[-1]
