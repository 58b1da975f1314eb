"""Changes to a node's settings: its grain, storage, location, access, contract and hooks."""

import json
import re
from collections.abc import Iterator

from dbt_weir.features.diff.change import (
    BREAKING,
    COMPATIBLE,
    CONDITIONAL,
    DIRECT_READERS,
    EVERY_ROW,
    NOTHING,
    Change,
    Step,
    What,
    of_columns,
    policy_change,
    step_for_new_shape,
)
from dbt_weir.features.diff.policy import protections
from dbt_weir.features.diff.states.revision import Revision
from dbt_weir.features.diff.states.sides import Pair, Sides
from dbt_weir.features.diff.states.template_text import tokens
from dbt_weir.project.dbt_project import PROJECT_FILE
from dbt_weir.project.model import Compatibility, Kind, Node
from dbt_weir.project.values import unquote

_NUMBER = re.compile(r"-?\b\d+\b")
_ONLY_GUARD = re.compile(r"\s*\{\{\s*weir_guard\(\)\s*\}\}\s*")
_ACCESS = ("private", "protected", "public")
# Another comparer reports these config keys, or they have no effect on the data.
_NOT_COMPARED_HERE = frozenset(
    {
        *("access", "alias", "column_types", "contract", "database", "description", "docs", "enabled", "freshness"),
        *("group", "incremental_strategy", "loaded_at_field", "loaded_at_query", "materialized", "meta", "schema"),
        *("persist_docs", "static_analysis", "tags", "target_database", "target_schema", "unique_key", "labels"),
        *("partition_by", "partitioned_by", "query_tag", *protections.KEYS),
    }
)
# dbt creates constraints only under these materializations. Under any other, a contract checks only names and types.
_HAVE_CONSTRAINTS = ("table", "incremental")
_STORAGE = ("location", "location_root", "external_location", "s3_data_dir", "external")
# These decide which rows are kept, or can rewrite them.
_AFFECT_ROWS = frozenset(
    {
        *("begin", "batch_size", "check_cols", "event_time", "hard_deletes", "incremental_predicates", "lookback"),
        *("invalidate_hard_deletes", "merge_exclude_columns", "merge_update_columns", "post-hook", "pre-hook"),
        *("predicates", "sql_header", "strategy", "updated_at", "dbt_valid_to_current", "partitions", "delimiter"),
    }
)


def _key(node: Node) -> tuple[str, ...]:
    stored = node.incremental or node.snapshot
    return tuple(map(unquote, stored.unique_key)) if stored else ()


def grain_changes(pair: Pair) -> Iterator[Change]:
    old, new = pair
    both_keep_rows = (old.incremental or old.snapshot) and (new.incremental or new.snapshot)
    keys = (_key(old), _key(new)) if both_keep_rows else ((), ())
    for label, (before, after) in (("grain", (old.grain, new.grain)), ("unique_key", keys)):
        if {pair.new_name(name) for name in before} == set(map(str.lower, after)):
            continue
        message = f"has the {label} [{', '.join(after)}] in place of [{', '.join(before)}]"
        if label == "grain" and not before:
            yield Change(new.id, What.GRAIN, COMPATIBLE, f"now states its grain: {', '.join(after)}")
        elif label == "grain" and not after:
            message = f"no longer states its grain, which was {', '.join(before)}"
            yield Change(new.id, What.GRAIN, CONDITIONAL, message, loosens=True)
        else:
            yield Change(new.id, What.GRAIN, BREAKING, message, None, EVERY_ROW, step=step_for_new_shape(new))


def storage_changes(pair: Pair) -> Iterator[Change]:
    old, new = pair
    if old.materialized != new.materialized and not pair.follows_target("materialized"):
        vanishes = new.materialized == "ephemeral"
        message = f"is materialized as {new.materialized}, not {old.materialized}"
        effect = EVERY_ROW if old.incremental or new.incremental else DIRECT_READERS
        grade = BREAKING if vanishes else CONDITIONAL
        yield Change(new.id, What.MATERIALIZATION, grade, message, None, effect, step=step_for_new_shape(new))
    elif old.incremental and new.incremental and old.incremental.strategy != new.incremental.strategy:
        message = f"has the strategy {new.incremental.strategy} in place of {old.incremental.strategy}"
        yield Change(new.id, What.MATERIALIZATION, CONDITIONAL, message, None, EVERY_ROW)
    before, after = _partitioning(pair.sides.base, old, pair.renames), _partitioning(pair.sides.head, new, {})
    # A source's partitioning may come from a catalog that only one state has.
    if before != after and (new.has_query or bool(old.observed) == bool(new.observed)):
        message = f"is partitioned by {after or 'nothing'}, not by {before or 'nothing'}"
        # A source's `partition_by` moves no data. It only has the readers' filters checked.
        loosens = new.kind is Kind.SOURCE and not after
        step = step_for_new_shape(new)
        yield Change(new.id, What.PARTITIONING, CONDITIONAL, message, None, DIRECT_READERS, step=step, loosens=loosens)


def _partitioning(side: Revision, node: Node, renames: dict[str, str]) -> str:
    names = ((key.transform, renames.get(key.column.lower(), key.column.lower())) for key in node.partition_by)
    keys = ", ".join(f"{transform}({name})" if transform else name for transform, name in names)
    # The numbers in the config are a range's ends and step, or a count of buckets.
    config = side.config(node.id)
    written = json.dumps([config.get("partition_by"), config.get("partitioned_by")], sort_keys=True)
    numbers = _NUMBER.findall(written)
    return f"{keys} [{', '.join(numbers)}]" if keys and numbers else keys


def location_changes(pair: Pair) -> Iterator[Change]:
    sides, (old, new) = pair.sides, pair
    if "ephemeral" in (old.materialized, new.materialized):
        return
    # A source's new table may hold other rows. A model that moves breaks its readers outside the project.
    is_source = new.kind is Kind.SOURCE
    grade, effect = (CONDITIONAL, EVERY_ROW) if is_source else (BREAKING, DIRECT_READERS)
    step = None if is_source else Step.MIGRATION
    if places := pair.moved():
        written = [_written_place(sides.base, old), _written_place(sides.head, new)]
        message = f"moved from {places[0]} to {places[1]}"
        yield Change(new.id, What.LOCATION, grade, message, None, effect, written, step)
    elif keys := [key for key in _STORAGE if _is_set_differently(pair, key)]:
        identity = [sides.head.config(new.id).get(key) for key in keys]
        yield Change(new.id, What.LOCATION, grade, f"has another `{keys[0]}`", None, effect, identity, step)
    elif is_source and _reads_other_files(sides, old.relations[0], new.relations[0]):
        yield Change(new.id, What.LOCATION, grade, "is read from other files", None, effect, new.relations[0])


def _reads_other_files(sides: Sides, before: str, after: str) -> bool:
    is_retargeted = any(before.replace(*move) == after for move in sides.target_moves)
    return before != after and after.startswith(("'", "read_", "(")) and not is_retargeted


def _written_place(side: Revision, node: Node) -> object:
    written = side.written(node.id)
    return side.place(node.id).identifier, [written.get("database"), written.get("schema")], side.naming


def access_changes(pair: Pair) -> Iterator[Change]:
    old, new = pair
    differs = old.access != new.access and old.access in _ACCESS and new.access in _ACCESS
    narrowed = differs and _ACCESS.index(new.access or "") < _ACCESS.index(old.access or "")
    if differs:
        grade, effect = (BREAKING, DIRECT_READERS) if narrowed else (COMPATIBLE, NOTHING)
        yield Change(new.id, What.ACCESS, grade, f"is {new.access}, not {old.access}", None, effect)
    # To narrow a published model's access, or to make it ephemeral, is blocked already.
    if old.published and not new.published and not narrowed and new.materialized != "ephemeral":
        message = "is no longer published, so later changes to it will pass freely"
        yield policy_change(new.id, What.ACCESS, message, True)
    elif new.published and not old.published and not differs:
        yield Change(new.id, What.ACCESS, COMPATIBLE, f"is now published: it {new.published}")


def contract_changes(pair: Pair) -> Iterator[Change]:
    old, new = pair
    if old.contract_enforced != new.contract_enforced:
        grade, verb = (COMPATIBLE, "now") if new.contract_enforced else (BREAKING, "no longer")
        yield Change(new.id, What.CONTRACT, grade, f"{verb} enforces a contract")
    elif new.contract_enforced:
        yield from _constraints(pair)
        yield from _foreign_keys(pair)
    if old.compatibility is not new.compatibility:
        message = f"has {new.compatibility.value} compatibility in place of {old.compatibility.value}"
        yield policy_change(new.id, What.CONTRACT, message, new.compatibility is not Compatibility.FULL)


def _constraints(pair: Pair) -> Iterator[Change]:
    old, new = pair
    before = {(kind, tuple(map(pair.new_name, names))) for kind, names in pair.sides.base.constraints(old.id)}
    is_dropped = old.materialized in _HAVE_CONSTRAINTS and new.materialized not in _HAVE_CONSTRAINTS
    after = set() if is_dropped else pair.sides.head.constraints(new.id)
    why = f", which dbt does not create on a {new.materialized.replace('_', ' ')}" if is_dropped else ""
    # A constraint that came or went with its column is part of that change.
    kept = {pair.new_name(c.name) for c in old.columns} & {c.name.lower() for c in new.columns}
    for kind, names in sorted(before ^ after):
        if names and kept.isdisjoint(names):
            continue
        column, on = (names[0], "") if len(names) == 1 else (None, f" on [{', '.join(names)}]" * bool(names))
        if (kind, names) in before:
            message = f"lost its {kind} constraint{on}{why}"
            yield Change(new.id, What.CONTRACT, BREAKING, message, column, of_columns(*names))
        else:
            grade = CONDITIONAL if old.compatibility is Compatibility.BACKWARD else BREAKING
            message = f"has a new {kind} constraint{on}, which its rows must now meet"
            yield Change(new.id, What.CONTRACT, grade, message, column, step=step_for_new_shape(new))


def _foreign_keys(pair: Pair) -> Iterator[Change]:
    sides = pair.sides
    before = sides.base.foreign_keys(pair.old.id)
    for names, (parent, *columns) in sides.head.foreign_keys(pair.new.id).items():
        if names in before:
            was, *old_columns = before[names]
            old_columns = [sides.renames[parent].get(name, name) for name in old_columns]
            if (sides.counterpart(was, (parent,)), old_columns) != (parent, columns):
                message = f"has a foreign key on [{', '.join(names)}] that points elsewhere"
                identity = [names, parent, columns]
                yield Change(pair.new.id, What.CONTRACT, BREAKING, message, None, of_columns(*names), identity)


def _is_set_differently(pair: Pair, key: str) -> bool:
    """Ignore a setting that only one state has and neither wrote: it is a default of another version of dbt."""
    before, after = pair.configs
    return (pair.is_written(key) or (key in before and key in after) or key in _STORAGE) and pair.differs(key)


def config_changes(pair: Pair) -> Iterator[Change]:
    before, after = pair.configs
    if before == after:
        return
    for key in sorted((before.keys() | after.keys()) - _NOT_COMPARED_HERE - set(_STORAGE)):
        if _is_set_differently(pair, key) and not key.startswith("__"):
            # The value is not shown: a hook may hold anything.
            effect = EVERY_ROW if key in _AFFECT_ROWS else NOTHING
            identity = [key, before.get(key), after.get(key)]
            yield Change(pair.new.id, What.CONFIG, CONDITIONAL, f"has another `{key}`", None, effect, identity)


def hook_changes(pair: Pair) -> Iterator[Change]:
    """Report a hook whose text is unchanged, but which runs other SQL through a macro or a var."""
    sides = pair.sides
    hooks = sides.head.hooks(pair.new.id, with_macros=False)
    is_same_text = hooks and hooks == sides.base.hooks(pair.old.id, with_macros=False)
    if is_same_text and (edit := _hook_edit(sides, [pair.old.id], [pair.new.id])):
        message = "has a hook that runs other SQL, through a macro or a var"
        yield Change(pair.new.id, What.CONFIG, CONDITIONAL, message, None, EVERY_ROW, edit)


def project_hook_changes(sides: Sides) -> Iterator[Change]:
    """Compare the project's own on-run-start and on-run-end hooks. policy/files.py compares the guard hook."""

    def own(side: Revision) -> list[str]:
        keys = (key for key in side.operations if key.startswith(f"operation.{side.project.name}."))
        return [key for key in keys if not _ONLY_GUARD.fullmatch(side.source_text(key) or "")]

    if edit := _hook_edit(sides, own(sides.base), own(sides.head)):
        message = "the project runs other SQL in on-run-start or on-run-end"
        yield Change("", What.CONFIG, CONDITIONAL, message, identity=edit, path=PROJECT_FILE)


def _hook_edit(sides: Sides, old: list[str], new: list[str]) -> object:
    """Return a value that identifies the difference between two lists of hooks, or None if there is none."""
    both = ((sides.base, old), (sides.head, new))
    before, after = ([text for key in keys for text in side.hooks(key)] for side, keys in both)
    if before != after and (edit := [list(map(tokens, texts)) for texts in (before, after)])[0] != edit[1]:
        return edit
    was, now = (list(filter(None, map(side.hook_variables, keys))) for side, keys in both)
    return [was, now] if was and now and was != now else None
