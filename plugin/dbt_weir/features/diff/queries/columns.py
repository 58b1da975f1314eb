"""Changes to a node's columns: which there are, what they are called, and their types."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from dbt_weir.analysis.facts import Facts
from dbt_weir.analysis.node_columns import top_level, type_of
from dbt_weir.features.diff.change import (
    BREAKING,
    COMPATIBLE,
    CONDITIONAL,
    Change,
    Step,
    What,
    of_columns,
    step_for_new_shape,
)
from dbt_weir.features.diff.queries.logic import Compared
from dbt_weir.features.diff.states.sides import Pair, Sides
from dbt_weir.project.model import Compatibility, ExtraColumns, Node
from dbt_weir.sql import types
from dbt_weir.sql.dialect import Dialect, Fold
from dbt_weir.sql.meaning.fingerprints import Term
from dbt_weir.sql.widening import TIMES_OF_DAY, Retyping, retyping
from dbt_weir.warehouses.engine import Engine

_GRADES = {Retyping.WIDER: COMPATIBLE, Retyping.ALTERED: CONDITIONAL}
_LENGTH = re.compile(r"\((\d+)\)")
_ADDS_COLUMNS = ("append_new_columns", "sync_all_columns")


class Field(NamedTuple):
    name: str
    # `type` is what the SQL or the warehouse gives. `promised` is what a contract or a pinned schema declares.
    type: str | None
    promised: str | None
    required: bool
    # For a source or a seed, the type that the warehouse reports, with its length.
    stored: str | None


class Interface(NamedTuple):
    # The columns in order, by their names in lower case.
    fields: dict[str, Field]
    # Whether these are known to be all of the columns.
    complete: bool


def interface_of(facts: Facts, node: Node) -> Interface:
    model, engine = facts.model(node.id), facts.engine
    declared = {column.name.lower(): column for column in node.columns}
    is_promised = node.contract_enforced or node.pin_schema
    if model.columns.not_analysed and not is_promised:
        # The SQL could not be read, and the columns in a catalog may be those of another definition.
        return Interface({}, False)
    found = {name.lower(): (name, kind) for name, kind in zip(model.table.names, model.table.types, strict=True)}
    if node.pin_schema:
        # A pinned schema may be edited before or after its table is, and either way it is what the project expects.
        found = {key: (found.get(key) or (engine.dialect.spell(column.name), None)) for key, column in declared.items()}
    # Lineage keeps no lengths. A source has no SQL to show one changing, so its table must.
    stored = {} if node.has_query or not node.observed else {n.lower(): t for n, t in node.observed.columns}
    fields = {}
    for key, (name, kind) in found.items():
        column = declared.get(key)
        promised = _sized(column.data_type, engine) if column and is_promised else None
        decided = kind if types.is_decided(kind) else None
        required = bool(column and column.not_null)
        fields[key] = Field(name, decided, promised, required, _sized(stored.get(key), engine))
    return Interface(fields, node.pin_schema or model.columns.shape.unlisted is None)


def _sized(declared: str | None, engine: Engine) -> str | None:
    """Return the type with its length, if the engine makes anything of a length."""
    kind = type_of(declared, engine.dialect)
    length = _LENGTH.search(declared or "")
    has_size = kind in TIMES_OF_DAY or (kind == "text" and engine.types_have_lengths)
    return f"{kind}({length[1]})" if length and has_size else kind


def renames_by_meaning(old: Interface, new: Interface, compared: Sequence[Compared]) -> dict[str, str]:
    """Match each removed column to an added one that is computed in the same way, apart from a last cast."""
    came = [key for key in new.fields if key not in old.fields]
    renames: dict[str, str] = {}
    for key in (key for key in old.fields if key not in new.fields and compared):
        alike = [other for other in came if all(_are_alike(*each.terms(key, other)) for each in compared)]
        if alike:
            renames[key] = alike[0]
            came.remove(alike[0])
    return renames


def _are_alike(old: Term, new: Term) -> bool:
    return bool({*old} & {*new})


def renames_by_readers(pair: Pair, old: Interface, new: Interface) -> dict[str, str]:
    """A source has no lineage. Its column was renamed if a reader now fills the same column from the new one."""
    sides = pair.sides
    gone, came = old.fields.keys() - new.fields.keys(), new.fields.keys() - old.fields.keys()
    renames: dict[str, str] = {}
    for child in (child for child in sides.pairs.values() if gone and came and pair.new.id in child.new.parents):
        before, after = sides.old.columns.of(child.old.id), sides.new.columns.of(child.new.id)
        for key in sorted(before.index.keys() & after.index.keys()):
            was = {e.column.lower() for e in before.shape.values[before.index[key]].edges if e.node == pair.old.id}
            now = {e.column.lower() for e in after.shape.values[after.index[key]].edges if e.node == pair.new.id}
            lost, won = (was - now) & gone - renames.keys(), (now - was) & came - set(renames.values())
            if len(lost) == len(won) == 1:
                renames[lost.pop()] = won.pop()
    return renames


def column_changes(pair: Pair, old: Interface, new: Interface) -> Iterator[Change]:
    sides = pair.sides
    node, renames = pair.new, pair.renames
    # The promise that was made to readers is the base's.
    mode = pair.old.compatibility
    step = step_for_new_shape(node)
    for key, field in old.fields.items():
        now = new.fields.get(renames.get(key, key))
        lost = of_columns(key, in_base=True)
        grade = CONDITIONAL if mode is Compatibility.FORWARD else BREAKING
        if now is None:
            if new.complete:
                yield Change(node.id, What.COLUMN_REMOVED, grade, "was removed", field.name, lost, step=step)
            continue
        if key in renames or (now.name != field.name and node.has_query and sides.dialect.fold is not Fold.KEEP):
            message = f"was renamed to {now.name}"
            yield Change(node.id, What.COLUMN_RENAMED, BREAKING, message, field.name, lost, step=step)
        yield from _retyped(node, field, now, sides.dialect)
    for key, field in new.fields.items():
        if old.complete and key not in old.fields and key not in renames.values():
            yield _added(sides, node, field, mode)
    kept = [renames.get(key, key) for key in old.fields if renames.get(key, key) in new.fields]
    # Under a contract dbt writes the columns in the contract's order.
    if node.has_query and not node.contract_enforced and kept != [key for key in new.fields if key in set(kept)]:
        yield Change(node.id, What.ORDER, COMPATIBLE, "lists its columns in another order")


def _added(sides: Sides, node: Node, field: Field, mode: Compatibility) -> Change:
    grows = sides.head.config(node.id).get("on_schema_change") in _ADDS_COLUMNS and not field.required
    step = (Step.BACKFILL if grows else Step.FULL_REFRESH) if node.incremental else None
    message = f"was added, as {'required' if field.required else 'optional'}"
    grade = COMPATIBLE
    if field.required and mode is not Compatibility.BACKWARD:
        grade = BREAKING
        message += f", which rows of the old definition cannot meet ({mode.value} compatibility)"
    return Change(node.id, What.COLUMN_ADDED, grade, message, field.name, of_columns(field.name), step=step)


def _retyped(node: Node, old: Field, new: Field, dialect: Dialect) -> Iterator[Change]:
    candidates = [(old.type, new.type), (old.promised, new.promised), (old.stored, new.stored)]
    found = [(retyping(was, now), was, now) for was, now in candidates if was and now and was != now]
    # The table takes the contract's type, whatever the query gives.
    if not found or (old.promised and old.promised == new.promised and new.type == new.promised):
        return
    how, was, now = max(found, key=lambda each: list(Retyping).index(each[0]))
    before, after = (types.spelled(kind, dialect.types) for kind in (was, now))
    message = f"went from {before} to {after}, which {how.value}"
    grade, step = _GRADES.get(how, BREAKING), step_for_new_shape(node)
    yield Change(node.id, What.COLUMN_RETYPED, grade, message, new.name, of_columns(new.name), step=step)


def source_drift(pair: Pair) -> Iterator[Change]:
    """Report columns that a source's table gained or lost while its pinned schema stayed the same."""
    old, new = pair
    if not (old.observed and new.observed and new.pin_schema):
        return
    before, after = (_observed(node) for node in pair)
    was_pinned, is_pinned = ({column.name.lower() for column in node.columns} for node in pair)
    for key in sorted(after.keys() - before.keys() - is_pinned - was_pinned):
        strict = new.extra_columns is ExtraColumns.FAIL
        message = f"has arrived in the table, and is not pinned{'; `extra_columns: fail` rejects it' if strict else ''}"
        yield Change(
            new.id, What.COLUMN_ADDED, CONDITIONAL if strict else COMPATIBLE, message, after[key], of_columns(key)
        )
    for key in sorted((before.keys() - after.keys()) & (is_pinned | (before.keys() - was_pinned))):
        lost = of_columns(key, in_base=True)
        yield Change(new.id, What.COLUMN_REMOVED, BREAKING, "has gone from the table", before[key], lost)


def _observed(node: Node) -> Mapping[str, str]:
    return {name.lower(): name for name, _ in top_level(node.observed.columns if node.observed else ())}
