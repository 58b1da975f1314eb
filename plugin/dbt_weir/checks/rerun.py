"""Re-runs: running an incremental model twice must give the table that running it once does."""

import re
from collections.abc import Iterator

from dbt_weir.analysis.facts import Model
from dbt_weir.analysis.readings import Blind
from dbt_weir.checks.rule import FAIL, SAVE_BOTH_BRANCHES, WARN, Applies, Problem, rule
from dbt_weir.project.model import Node
from dbt_weir.project.values import last_part
from dbt_weir.sql.shapes import Guard

# By convention these record when a row was written.
_AUDIT_NAME = re.compile(
    r"(^|_)(dbt|etl|elt|dw|dwh|audit|batch|run|load(ed)?|insert(ed)?|updated?|modified|created?|processed|refresh(ed)?"
    r"|sync(ed)?|built|ingest(ed|ion)?|generated|computed|calculated)(_|$)",
    re.IGNORECASE,
)
# Up to the last part of the name of the table that a statement empties.
_CLEARS = r"""\b(?:delete|truncate)\s+(?:from\s+|table\s+)?(?:(?:\{\{[^{}]*\}\}|[\w"`-]+)\.)*["`]?"""
_CALLS_A_MACRO = re.compile(r"\{\{-?\s*(?!this\b|(?:ref|source|var|env_var|log)\()[\w.]+\(")
_MAY_QUERY_ITSELF = re.compile(
    r"\{[{%](?:(?!\{[{%])[^}])*\b(?:this\b|(?!config|ref|source|var|env_var|is_incremental)\w+\()"
)


def _strategy(node: Node) -> str | None:
    """What the model really does with new rows: a delete+insert with no key deletes nothing."""
    if node.incremental is None:
        return None
    is_keyless = node.incremental.strategy == "delete+insert" and not node.incremental.unique_key
    return "append" if is_keyless else node.incremental.strategy


def _uses(*strategies: str) -> Applies:
    return lambda model: _strategy(model.node) in strategies


def _may_need_a_key(model: Model) -> bool:
    how = model.node.incremental
    # Databricks' replace_where needs none, though what it reads of its table is not known.
    return how is not None and (how.strategy == "merge" or not (how.is_known or how.strategy == "replace_where"))


def _key(node: Node) -> list[str]:
    return [_unquoted(part.strip()) for part in node.incremental.unique_key] if node.incremental else []


def _unquoted(part: str) -> str:
    return part[1:-1] if re.fullmatch(r"""["`][^"`]*["`]""", part) else part


@rule("rerun/no-key", default=FAIL, applies=_may_need_a_key)
def merge_has_a_key(model: Model) -> Iterator[Problem]:
    """A merge needs a `unique_key`.

    Without one no row ever matches, so every retry doubles the rows that it touches.
    """
    if (strategy := _strategy(model.node)) != "merge":
        message = f"has the custom strategy {strategy}, so what a re-run does is not known"
        yield Problem(
            message, "prove it with `weir replay`", unverified=True, severity=WARN, near=("incremental_strategy",)
        )
    elif not _key(model.node):
        yield Problem("merges without a key", "set unique_key to the model's grain", near=("incremental_strategy",))


@rule("rerun/nullable-key", default=WARN, applies=_uses("merge", "delete+insert"))
def key_is_never_null(model: Model) -> Iterator[Problem]:
    """No column of a `unique_key` may be NULL.

    NULL matches nothing, so such a row is inserted again by every run that selects it. A `not_null` test or constraint
    on the column, or on the one that it comes from, is proof enough; so is SQL that cannot give NULL.
    """
    declared = {column.name.lower() for column in model.node.columns if column.not_null}
    reading = model.reading
    for name in _key(model.node):
        index = reading.index.get(name.lower())
        if name.lower() in declared or (index is not None and reading.shape.values[index].never_null):
            continue
        cure = "coalesce it to a value that means none, or add a not_null test"
        if index is not None and not reading.blind:
            yield Problem("is in the unique_key, and nothing keeps it from being NULL", cure, name)
        elif name.isidentifier() and reading.shape.rests:
            yield Problem("is in the unique_key, and could not be traced", cure, name, unverified=True)
        elif name.isidentifier():
            cure = "select it, or correct the unique_key"
            yield Problem("is in the unique_key, but is not produced", cure, name, near=("unique_key",))
        elif not reading.blind and not _is_never_null(name, model):
            message = f"has `{name}` in its unique_key, and nothing keeps that from being NULL"
            yield Problem(message, "list the key's columns, each with a not_null test", near=("unique_key",))


def _is_never_null(expression: str, model: Model) -> bool:
    sql = f"select {expression}\nfrom {model.node.relations[0]}"
    shape = model.facts.analyse(model.node, sql, [model.table]).shape
    return bool(shape.values) and all(value.never_null for value in shape.values)


@rule("rerun/unguarded-append", default=FAIL, applies=_uses("append"))
def append_skips_what_is_there(model: Model) -> Iterator[Problem]:
    """An append must leave out the rows that its table already has.

    A watermark read from the table, an anti-join with it, or a pre-hook that deletes from it all guard it. A window on
    the clock or from a variable does not, and `>=` a watermark, or a lookback from it, appends the newest rows again.
    Any other use of the table is unverified, and does not block.
    """
    node, query = model.node, model.reading.ordinary
    if any(_clears_its_table(hook, node) for hook in node.pre_hooks) or (query and query.guard is Guard.SOUND):
        return
    cure = "select only rows after `(select max(...) from {{ this }})`, or merge on a unique_key"
    if query is None:
        why = model.reading.reason or "its incremental branch is not shown"
        yield Problem(
            f"appends, and its guard could not be checked: {why}", SAVE_BOTH_BRANCHES, unverified=True, severity=WARN
        )
    elif any(_CALLS_A_MACRO.search(hook) for hook in node.pre_hooks):
        message = "appends after a pre-hook's macro, which may or may not delete the rows that it has"
        yield Problem(message, cure, unverified=True, severity=WARN, near=("pre_hook",))
    elif query.guard is Guard.OVERLAPS:
        message = "appends the rows at or before its watermark again on every run"
        cure = "compare with `>` and no lookback, or merge on a unique_key"
        yield Problem(message, cure, near=(">=", "this"))
    elif query.reads_itself and (query.guard is Guard.UNSURE or any(e.node == node.id for e in query.shape.rows)):
        message = "appends, and reads its own table in a way that may or may not skip the rows that it has"
        yield Problem(message, cure, unverified=True, severity=WARN, near=("this",))
    elif not query.reads_itself and _is_picked_by_jinja(node):
        message = "appends a window that Jinja picks, which may or may not skip the rows that it has"
        yield Problem(message, cure, unverified=True, severity=WARN, near=("is_incremental",))
    else:
        yield Problem("appends without skipping the rows that it already has", cure, near=("incremental",))


def _clears_its_table(hook: str, node: Node) -> bool:
    names = (re.escape(last_part(relation)) for relation in node.relations)
    table = "|".join((r"\{\{-?\s*this\b", *(rf"(?<!\w){name}(?!\w)" for name in names)))
    return bool(re.search(rf"{_CLEARS}(?:{table})", hook, re.IGNORECASE))


def _is_picked_by_jinja(node: Node) -> bool:
    return node.code.ordinary != node.code.full_refresh and bool(_MAY_QUERY_ITSELF.search(node.raw_code))


@rule("rerun/nondeterministic", default=WARN, applies=lambda model: model.node.incremental is not None)
def values_do_not_depend_on_the_run(model: Model) -> Iterator[Problem]:
    """An incremental model's values must not come from the clock or from randomness.

    Each row would keep the moment of the run that wrote it, so a retry or a full refresh changes the data. In a key it
    fails, since no row would ever match. A window's bound may read the clock, and so may an audit column: one in
    `audit_columns`, or one named like `loaded_at` that holds nothing but the time.
    """
    node, shape = model.node, model.reading.shape
    if model.reading.blind:
        message = f"could not be checked: {model.reading.reason}"
        cure = "make sure by other means that a re-run gives the same rows"
        yield Problem(
            message, "run `dbt compile`" if model.reading.blind is Blind.NOT_COMPILED else cure, unverified=True
        )
    key, audit = {name.lower() for name in _key(node)}, {name.lower() for name in node.audit_columns}
    for name, value in zip(shape.names, shape.values, strict=True):
        if not value.volatile:
            continue
        is_stamp = value.volatile == "the clock" and not value.edges
        if name.lower() in key and not is_stamp:
            cure = "compute the key from the row's own data"
            yield Problem(f"is in the unique_key, and depends on {value.volatile}", cure, name, severity=FAIL)
        elif name.lower() not in audit and not (is_stamp and _AUDIT_NAME.search(name) and name.lower() not in key):
            cure = "compute it from the data or from a variable, or list it in the model's `audit_columns`"
            yield Problem(f"depends on {value.volatile}", cure, name)
