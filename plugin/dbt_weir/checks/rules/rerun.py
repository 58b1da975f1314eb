"""Re-runs: running an incremental model twice must give the table that running it once does."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from dbt_weir.analysis.branches import unseen_branch_only_filters
from dbt_weir.analysis.facts import Model
from dbt_weir.analysis.node_columns import Blind
from dbt_weir.analysis.partial_partitions import may_select_part_of_a_partition
from dbt_weir.checks.common import SAVE_BOTH_BRANCHES
from dbt_weir.checks.rule import FAIL, WARN, Problem, rule
from dbt_weir.project.model import Node
from dbt_weir.project.values import last_part
from dbt_weir.sql.shapes import Guard
from dbt_weir.warehouses.strategies import Effect, Inserts, Replaces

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


def _effects(model: Model) -> tuple[Effect, ...]:
    """Return what an ordinary run does to the table on each runtime, or nothing if that is not known."""
    how = model.node.incremental
    return how.effect.on_each_runtime if how and how.effect else ()


def _needs_a_key(model: Model) -> bool:
    is_merge = model.node.incremental is not None and model.node.incremental.strategy == "merge"
    return is_merge or any(effect.replaces is Replaces.KEY for effect in _effects(model))


def _may_need_a_key(model: Model) -> bool:
    return model.node.incremental is not None and (_needs_a_key(model) or not _effects(model))


def _cannot_match_null(model: Model) -> bool:
    return any(effect.replaces is Replaces.KEY and not effect.null_safe for effect in _effects(model))


def _adds_to_its_table(model: Model) -> bool:
    # A merge with no key appends too, and rerun/no-key reports it.
    appends = any(effect.replaces is Replaces.NOTHING for effect in _effects(model)) and not _needs_a_key(model)
    return appends or any(effect.accumulates for effect in _effects(model))


def _keeps_only_new_rows(effect: Effect) -> bool:
    return effect.replaces is Replaces.TABLE or effect.deletes_unmatched


def _replaces_batches(model: Model) -> bool:
    return any(
        effect.replaces is Replaces.BATCH and effect.inserts is not Inserts.CHECKED for effect in _effects(model)
    )


def _key(node: Node) -> list[str]:
    return [_unquoted(part.strip()) for part in node.incremental.unique_key] if node.incremental else []


def _unquoted(part: str) -> str:
    return part[1:-1] if re.fullmatch(r"""["`][^"`]*["`]""", part) else part


@rule("rerun/no-key", default=FAIL, applies=_may_need_a_key)
def merge_has_a_key(model: Model) -> Iterator[Problem]:
    """A merge needs a `unique_key`.

    Without one no row ever matches, so every retry doubles the rows that it touches.
    """
    assert model.node.incremental is not None
    if not _effects(model):
        strategy, engine = model.node.incremental.strategy, model.warehouse.title
        message = f"has the custom strategy {strategy}, so what a re-run does on {engine} is not known"
        yield Problem(
            message, "prove it with `weir replay`", unverified=True, severity=WARN, near=("incremental_strategy",)
        )
    elif not _key(model.node):
        yield Problem("merges without a key", "set unique_key to the model's grain", near=("incremental_strategy",))


@rule("rerun/nullable-key", default=WARN, applies=_cannot_match_null)
def key_is_never_null(model: Model) -> Iterator[Problem]:
    """No column of a `unique_key` may be NULL.

    NULL matches nothing, so such a row is inserted again by every run that selects it. A `not_null` test or constraint
    on the column, or on the one that it comes from, is proof enough; so is SQL that cannot give NULL. The rule does not
    apply where the adapter matches a NULL with a NULL, as a merge on Databricks does.
    """
    declared = {column.name.lower() for column in model.node.columns if column.not_null}
    reading = model.reading
    for name in _key(model.node):
        index = reading.index.get(name.lower())
        if name.lower() in declared or (index is not None and reading.shape.values[index].never_null):
            continue
        fix = "coalesce it to a value that means none, or add a not_null test"
        if index is not None and not reading.blind:
            yield Problem("is in the unique_key, and nothing keeps it from being NULL", fix, name)
        elif name.isidentifier() and reading.shape.rests:
            yield Problem("is in the unique_key, and could not be traced", fix, name, unverified=True)
        elif name.isidentifier():
            fix = "select it, or correct the unique_key"
            yield Problem("is in the unique_key, but is not produced", fix, name, near=("unique_key",))
        elif not reading.blind and not _is_never_null(name, model):
            message = f"has `{name}` in its unique_key, and nothing keeps that from being NULL"
            yield Problem(message, "list the key's columns, each with a not_null test", near=("unique_key",))


def _is_never_null(expression: str, model: Model) -> bool:
    sql = f"select {expression}\nfrom {model.node.relations[0]}"
    shape = model.facts.analyse(model.node, sql, [model.table]).shape
    return bool(shape.values) and all(value.never_null for value in shape.values)


@rule("rerun/unguarded-append", default=FAIL, applies=_adds_to_its_table)
def append_skips_what_is_there(model: Model) -> Iterator[Problem]:
    """An append must leave out the rows that its table already has.

    A watermark read from the table, an anti-join with it, or a pre-hook that deletes from it all guard it. A window on
    the clock or from a variable does not, and `>=` a watermark, or a lookback from it, appends the newest rows again.
    Any other use of the table is unverified, and does not block. Other strategies append too when they lack what they
    delete by: `delete+insert` with no key, Athena's `insert_overwrite` with no partitions, and Databricks'
    `replace_where` with no predicates. An Athena merge whose update rule is `sum` or `append` needs the same guard.
    """
    how = model.node.incremental
    assert how is not None
    for problem in _unguarded(model):
        if _effects(model)[0].accumulates:
            yield replace(problem, message=f"{problem.message}, and its update rule adds them to the stored values")
        elif how.strategy != "append":
            cause = f"with this config, {how.strategy} deletes nothing on {model.warehouse.title}"
            yield replace(problem, message=f"{problem.message}; {cause}")
        else:
            yield problem


def _unguarded(model: Model) -> Iterator[Problem]:
    node, query = model.node, model.reading.ordinary
    if any(_clears_its_table(hook, node) for hook in node.hooks.pre) or (query and query.guard is Guard.SOUND):
        return
    fix = "select only rows after `(select max(...) from {{ this }})`, or merge on a unique_key"
    if query is None:
        why = model.reading.reason or "its incremental branch is not shown"
        yield Problem(
            f"appends, and its guard could not be checked: {why}", SAVE_BOTH_BRANCHES, unverified=True, severity=WARN
        )
    elif any(_CALLS_A_MACRO.search(hook) for hook in node.hooks.pre):
        message = "appends after a pre-hook's macro, which may or may not delete the rows that it has"
        yield Problem(message, fix, unverified=True, severity=WARN, near=("pre_hook",))
    elif query.guard is Guard.OVERLAPS:
        message = "appends the rows at or before its watermark again on every run"
        fix = "compare with `>` and no lookback, or merge on a unique_key"
        yield Problem(message, fix, near=(">=", "this"))
    elif query.reads_itself and (query.guard is Guard.UNSURE or any(e.node == node.id for e in query.shape.rows)):
        message = "appends, and reads its own table in a way that may or may not skip the rows that it has"
        yield Problem(message, fix, unverified=True, severity=WARN, near=("this",))
    elif not query.reads_itself and _is_picked_by_jinja(node):
        message = "appends a window that Jinja picks, which may or may not skip the rows that it has"
        yield Problem(message, fix, unverified=True, severity=WARN, near=("is_incremental",))
    else:
        yield Problem("appends without skipping the rows that it already has", fix, near=("incremental",))


def _clears_its_table(hook: str, node: Node) -> bool:
    names = (re.escape(last_part(relation)) for relation in node.relations)
    table = "|".join((r"\{\{-?\s*this\b", *(rf"(?<!\w){name}(?!\w)" for name in names)))
    return bool(re.search(rf"{_CLEARS}(?:{table})", hook, re.IGNORECASE))


def _is_picked_by_jinja(node: Node) -> bool:
    return node.code.ordinary != node.code.full_refresh and bool(_MAY_QUERY_ITSELF.search(node.raw_code))


def _may_lose_history(model: Model) -> bool:
    return any(map(_keeps_only_new_rows, _effects(model))) or _may_cut_a_partition(model)


def _may_cut_a_partition(model: Model) -> bool:
    replaces_partitions = any(effect.replaces is Replaces.PARTITIONS for effect in _effects(model))
    return replaces_partitions and may_select_part_of_a_partition(model)


@rule("rerun/lost-history", default=FAIL, applies=_may_lose_history)
def overwrite_selects_all_rows(model: Model) -> Iterator[Problem]:
    """A model must select all the rows that its run replaces.

    Otherwise an ordinary run deletes all that its incremental filter leaves out. `insert_overwrite` replaces the whole
    table on Snowflake, and on Spark and Databricks if the table has no partitions. So does a merge that deletes every
    row that is not matched by source. Branches that differ in some other way than a filter are unverified, and do not
    block. The same goes for a model that replaces partitions, but whose filter may start in the middle of one.
    """
    if _may_cut_a_partition(model):
        message = "replaces whole partitions, but may select only the newer rows of one, and so lose its older rows"
        fix = "filter on the partition column, so that a run selects whole partitions, or merge on a unique_key"
        yield Problem(message, fix, unverified=True, severity=WARN, near=("is_incremental", "this"))
    else:
        yield from _lost_from_the_whole_table(model)


def _lost_from_the_whole_table(model: Model) -> Iterator[Problem]:
    code = model.node.code
    if code.ordinary is not None and code.ordinary.split() == (code.full_refresh or "").split():
        return
    is_certain = _keeps_only_new_rows(_effects(model)[0])
    does = "keeps only the rows of its latest run" + ("" if is_certain else " on an older runtime")
    fix = "merge on a unique_key and keep the unmatched rows, replace only partitions, or materialize it as a table"
    near = ("is_incremental", "incremental_strategy")
    if _ordinary_run_is_filtered(model):
        message = f"{does}, so it loses the rows that its incremental filter leaves out"
        yield Problem(message, fix, unverified=not is_certain, severity=None if is_certain else WARN, near=near)
    else:
        is_shown = model.reading.ordinary and model.reading.full_refresh
        message = f"{does}, and an ordinary run may or may not select all the rows of a full refresh"
        fix = fix if is_shown or model.reading.blind else SAVE_BOTH_BRANCHES
        yield Problem(message, fix, unverified=True, severity=WARN, near=near)


def _ordinary_run_is_filtered(model: Model) -> bool:
    ordinary, full_refresh = model.reading.ordinary, model.reading.full_refresh
    if unseen_branch_only_filters(model.node):
        return True
    # A query that selects its own table's rows may carry the history over.
    if ordinary is None or any(edge.node == model.node.id for value in ordinary.shape.values for edge in value.edges):
        return False
    if ordinary.reads_itself:
        return ordinary.guard in (Guard.SOUND, Guard.OVERLAPS)
    return full_refresh is not None and ordinary.shape.recent and not full_refresh.shape.recent


@rule("rerun/batch-overlap", default=WARN, applies=_replaces_batches)
def batch_inserts_what_it_deletes(model: Model) -> Iterator[Problem]:
    """A microbatch must insert only rows that a retry of that batch deletes.

    Most adapters delete the batch's period and then insert whatever the query gives. If no parent has an `event_time`,
    dbt filters nothing, so every batch inserts all the rows. `incremental_predicates` narrow the delete and not the
    insert, so a retry doubles the rows that they leave out. Both are unverified, since the query may filter for itself.
    """
    node = model.node
    assert node.incremental is not None
    if node.incremental.predicates:
        message = "deletes only the rows of a batch that meet its predicates, so a retry may double the others"
        fix = "remove `incremental_predicates`, since dbt already limits the delete to the batch"
        yield Problem(message, fix, unverified=True, near=("predicates",))
    reads_its_batch = re.search(r"\bmodel\W+(get\W+)?batch\b", node.raw_code)
    is_filtered = reads_its_batch or any(parent.node.event_time for parent in model.parents)
    if _effects(model)[0].inserts is Inserts.ALL and not is_filtered:
        message = "has no parent with an event_time, so each batch may insert the rows of every period"
        fix = "give the parent that its rows come from an event_time"
        yield Problem(message, fix, unverified=True, subject="event_time", near=("microbatch",))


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
        fix = "make sure by other means that a re-run gives the same rows"
        yield Problem(
            message, "run `dbt compile`" if model.reading.blind is Blind.NOT_COMPILED else fix, unverified=True
        )
    key, audit = {name.lower() for name in _key(node)}, {name.lower() for name in node.audit_columns}
    for name, value in zip(shape.names, shape.values, strict=True):
        if not value.volatile:
            continue
        is_stamp = value.volatile == "the clock" and not value.edges
        if name.lower() in key and not is_stamp:
            fix = "compute the key from the row's own data"
            yield Problem(f"is in the unique_key, and depends on {value.volatile}", fix, name, severity=FAIL)
        elif name.lower() not in audit and not (is_stamp and _AUDIT_NAME.search(name) and name.lower() not in key):
            fix = "compute it from the data or from a variable, or list it in the model's `audit_columns`"
            yield Problem(f"depends on {value.volatile}", fix, name)
