"""Puts a difference into words: its size, and its likely cause."""

from collections.abc import Mapping, Sequence

from dbt_weir.analysis.facts import Model
from dbt_weir.features.replay.compare import Difference
from dbt_weir.reports.terminal import count, some
from dbt_weir.sql.symptoms import computed_across_rows

_VALUE_WIDTH = 40


def describe(difference: Difference, other: str, keys: Sequence[Mapping[str, str | None]]) -> str:
    """`other` says where the expected rows are, such as "in the rebuild"."""
    if difference.unshared_columns:
        return f"only one of the two has {some(difference.unshared_columns)}"
    parts = [
        f"{count(difference.rows, 'row')} against {difference.expected_rows:,} {other}, "
        f"{difference.extra:,} extra and {difference.missing:,} missing"
    ]
    if difference.columns:
        parts.append(f"columns: {some(difference.columns)}")
    if keys:
        parts.append(f"keys: {', '.join(map(_key, keys))}")
    elif difference.key:
        parts.append(f"keys: {some(difference.key)} masked, since only a column with `pii: false` is shown")
    return "; ".join(parts)


def _key(key: Mapping[str, str | None]) -> str:
    text = ", ".join(f"{name}={'NULL' if value is None else value[:_VALUE_WIDTH]}" for name, value in key.items())
    return f"({text})" if len(key) > 1 else text


def likely_cause(model: Model, difference: Difference, *, both_rebuilt: bool, rerun: bool) -> tuple[str, str]:
    """Return the cause and its fix."""
    differing = {name.lower() for name in difference.columns}
    shape = model.columns.shape
    volatile = [(n, v.volatile) for n, v in zip(shape.names, shape.values, strict=True) if v.volatile]
    for name, origin in volatile:
        if name.lower() in differing:
            return f"{name} depends on {origin}", "compute it from the data, or list it in the model's `audit_columns`"
    if difference.unshared_columns:
        return "its columns depend on the data or on the branch", "set on_schema_change, or select fixed columns"
    if both_rebuilt:
        cause = "two full builds of one input disagree, so it reads the clock, draws at random or breaks ties by chance"
        return cause, "order each window and list fully, and name the clock's columns in `audit_columns`"
    if cause_and_fix := _cause_of_repeated_rows(model, difference):
        return cause_and_fix
    if rerun:
        cause = "each run rewrites rows from a slice of the input, or from its own earlier output"
        return cause, "recompute each key that a run touches from all of that key's rows"
    return _cause_of_wrong_rows(model, difference, differing)


def _cause_of_repeated_rows(model: Model, difference: Difference) -> tuple[str, str] | None:
    incremental = model.node.incremental
    is_keyed = bool(incremental and incremental.unique_key and incremental.strategy != "append")
    if is_keyed and difference.null_keys and difference.repeated:
        cause = "a NULL in the unique_key matches nothing, so those rows are inserted again"
        return cause, "coalesce the key's columns, or filter those rows out"
    if difference.repeated and not is_keyed:
        return "it appends rows that it already has", "compare with the watermark by `>`, or merge on a unique_key"
    if difference.repeated and difference.extra != difference.missing:
        return "its query gives one unique_key several rows", "select one row for each key, or widen the key"
    return None


def _cause_of_wrong_rows(model: Model, difference: Difference, differing: set[str]) -> tuple[str, str]:
    if not difference.extra or (not differing and difference.missing > difference.extra):
        if model.node.incremental and model.node.incremental.strategy == "microbatch":
            return "rows arrive after their batch has left the lookback", "raise `lookback` to cover the lateness"
        cause = "its filter skips rows that arrive late"
        return cause, "filter on the arrival time, or look back as far as a row can be late"
    if not differing:
        cause = "it keeps rows that a rebuild no longer gives, since a run deletes only the keys that it writes"
        return cause, "keep such a row and flag it, or replace whole partitions"
    if across := sorted(differing & computed_across_rows(model.node.code.ordinary or "", model.engine.dialect.name)):
        cause = f"an aggregate or a window function ({some(across)}) sees only the rows of one run"
        return cause, "find the groups that new rows touch, and recompute those from all of their rows"
    cause = "an older version that arrives later overwrites the newer one, or a change does not pass the filter"
    return cause, "find the keys that new rows of any parent touch, and pick each one's version from all of its rows"
