"""A node's columns as a catalog should know them."""

from msgspec import Struct

from dbt_weir.analysis.facts import Model
from dbt_weir.analysis.lineage import STAR
from dbt_weir.project.descriptions import Description
from dbt_weir.sql.types import is_decided, spelled


class Field(Struct, frozen=True):
    name: str
    # The type as the warehouse spells it, or None if it is not known.
    type: str | None
    description: str | None
    # The classes of personal data in it or in its own fields, declared or inherited.
    pii: tuple[str, ...]
    not_null: bool


def fields_of(model: Model, description: Description) -> list[Field]:
    """List a node's columns. If its SQL does not show them all, add those that its YAML declares."""
    node, shape, texts = model.node, model.columns.shape, description.of_columns()
    declared = {column.name.lower(): column for column in node.columns if "." not in column.name}
    observed = {name.lower(): kind for name, kind in (node.observed.columns if node.observed else ())}
    kinds = {name.lower(): kind for name, kind in zip(shape.names, model.table.types, strict=False)}
    names = {name.lower(): name for name in shape.names}
    if STAR in model.gaps or not names:
        names = {**{key: column.name for key, column in declared.items()}, **names}
    classes: dict[str, set[str]] = {}
    for personal in model.personal:
        key = personal.column.lower()
        classes.setdefault(key if key in names else key.partition(".")[0], set()).add(personal.pii_class)

    def type_of(key: str) -> str | None:
        stated, kind = declared[key].data_type if key in declared else None, kinds.get(key)
        inferred = spelled(kind, model.engine.dialect.types) if kind and is_decided(kind) else None
        return (node.contract_enforced and stated) or observed.get(key) or stated or inferred

    return [
        Field(
            name,
            type_of(key),
            texts.get(key),
            tuple(sorted(classes.get(key, ()))),
            key in declared and declared[key].not_null,
        )
        for key, name in names.items()
    ]
