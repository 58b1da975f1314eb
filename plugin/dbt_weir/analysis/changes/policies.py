"""Changes to what a project asks of itself: budgets, tags, waivers, a source's terms, and weir.yml."""

from collections.abc import Iterator, Mapping
from typing import Any

from dbt_weir.analysis.changes.change import COMPATIBLE, CONDITIONAL, NOTHING, Change, What, of_columns
from dbt_weir.analysis.changes.sides import Pair, Sides
from dbt_weir.project.baseline import BASELINE_NAME
from dbt_weir.project.model import Column, ExtraColumns, Kind, Node
from dbt_weir.project.policy import Waiver
from dbt_weir.project.policy_file import settings_of
from dbt_weir.project.sizes import format_size

_SHOWN = 60


def policy_changes(sides: Sides, pair: Pair, removed: set[str]) -> Iterator[Change]:
    old, new = pair
    yield from _budgets(pair)
    yield from waiver_changes(old.waivers, new)
    personal = list(_tags(sides, pair, removed)) if old.columns != new.columns else []
    yield from personal
    yield from _other_tags(sides, pair, removed | {(change.column or "").lower() for change in personal})
    if old.retention != new.retention:
        message = f"has a retention that went from {old.retention or 'none'} to {new.retention or 'none'}"
        yield Change(new.id, What.CONFIG, CONDITIONAL, message)
    if (old.erasure, old.key_table) != (new.erasure, new.key_table):
        before, after = (" in ".join(filter(None, (n.erasure and n.erasure.value, n.key_table))) for n in pair)
        message = f"has an erasure strategy that went from {before or 'none'} to {after or 'none'}"
        yield Change(new.id, What.PII_TAG, CONDITIONAL if old.erasure else COMPATIBLE, message)
    if {*map(str.lower, new.audit_columns)} - {*map(str.lower, old.audit_columns)}:
        message = f"exempts more columns from the checks of re-runs: {', '.join(new.audit_columns)}"
        yield Change(new.id, What.WAIVER, CONDITIONAL, message)
    if new.kind is Kind.SOURCE:
        yield from _source_terms(sides, pair)


def _budgets(pair: Pair) -> Iterator[Change]:
    old, new = pair
    for key in ("scan_budget", "daily_budget", "full_refresh_budget"):
        before, after = getattr(old, key), getattr(new, key)
        if before != after:
            raised = after is None or (before is not None and after > before)
            sizes = ["none" if size is None else format_size(size) for size in (before, after)]
            message = f"has a {key} that went from {sizes[0]} to {sizes[1]}"
            yield Change(
                new.id, What.BUDGET, CONDITIONAL if raised else COMPATIBLE, message, identity=[key, before, after]
            )


def waiver_changes(before: tuple[Waiver, ...], node: Node) -> Iterator[Change]:
    def last_days(waivers: tuple[Waiver, ...]) -> dict[tuple[str, str], Waiver]:
        return {(each.rule, (each.column or "").lower()): each for each in sorted(waivers, key=lambda each: each.until)}

    old, new = last_days(before), last_days(node.waivers)
    for key, waiver in new.items():
        if key not in old or waiver.until > old[key].until:
            message = f"has {'an extended' if key in old else 'a new'} waiver of {waiver.rule}, until {waiver.until}"
            yield Change(node.id, What.WAIVER, CONDITIONAL, message, waiver.column)
    for key in sorted(old.keys() - new.keys()):
        yield Change(node.id, What.WAIVER, COMPATIBLE, f"no longer waives {key[0]}", old[key].column)


def _tags(sides: Sides, pair: Pair, removed: set[str]) -> Iterator[Change]:
    renames = sides.renames[pair.new.id]
    old = {renames.get(column.name.lower(), column.name.lower()): column for column in pair.old.columns}
    new = {column.name.lower(): column for column in pair.new.columns}
    for key in (key for key in {**old, **new} if key.partition(".")[0] not in removed):
        name = (new.get(key) or old[key]).name
        before, after = old.get(key, Column(name)), new.get(key, Column(name))
        effect = of_columns(name.partition(".")[0])
        if after.declassify and not before.declassify:
            yield Change(pair.new.id, What.PII_TAG, CONDITIONAL, "was declassified", name, effect)
        elif before.pii and before.pii != after.pii:
            message = f"is tagged {after.pii}, not {before.pii}" if after.pii else f"lost its PII tag ({before.pii})"
            yield Change(pair.new.id, What.PII_TAG, CONDITIONAL, message, name, effect)
        elif before.subject and before.subject != after.subject:
            yield Change(
                pair.new.id, What.PII_TAG, CONDITIONAL, f"no longer identifies a {before.subject}", name, effect
            )
        elif (after.pii and not before.pii) or (before.declassify and not after.declassify):
            yield Change(pair.new.id, What.PII_TAG, COMPATIBLE, "now counts as personal data", name, effect)
        elif after.not_pii and not before.not_pii:
            yield Change(pair.new.id, What.PII_TAG, CONDITIONAL, "is now said not to be personal", name, NOTHING)


def _other_tags(sides: Sides, pair: Pair, reported: set[str]) -> Iterator[Change]:
    renames = sides.renames[pair.new.id]
    old, new = sides.base.column_tags(pair.old.id), sides.head.column_tags(pair.new.id)
    before = {renames.get(name.lower(), name.lower()): tags for name, tags in old.items()}
    after = {name.lower(): tags for name, tags in new.items()}
    spelled = {name.lower(): name for name in (*old, *new)}
    for key in sorted((before.keys() | after.keys()) - reported):
        was, now = before.get(key, frozenset()), after.get(key, frozenset())
        sets = (("lost", was - now), ("gained", now - was))
        if parts := [f"{verb} the tag {', '.join(sorted(tags))}" for verb, tags in sets if tags]:
            grade = CONDITIONAL if was - now else COMPATIBLE
            yield Change(pair.new.id, What.COLUMN_TAG, grade, " and ".join(parts), spelled.get(key, key))


def _source_terms(sides: Sides, pair: Pair) -> Iterator[Change]:
    old, new = pair
    if old.pin_schema != new.pin_schema:
        grade, verb = (COMPATIBLE, "now") if new.pin_schema else (CONDITIONAL, "no longer")
        yield Change(new.id, What.EXTRA_COLUMNS, grade, f"{verb} pins its schema")
    if old.extra_columns is not new.extra_columns:
        order = list(ExtraColumns)
        verb = "loosened" if order.index(new.extra_columns) < order.index(old.extra_columns) else "tightened"
        message = f"{verb} extra_columns from {old.extra_columns.value} to {new.extra_columns.value}"
        yield Change(new.id, What.EXTRA_COLUMNS, CONDITIONAL, message)
    before, after = (_freshness(side.config(node.id)) for side, node in ((sides.base, old), (sides.head, new)))
    if before != after:
        message = f"has other terms of freshness: {', '.join(sorted({key for key, _ in before ^ after}))}"
        yield Change(new.id, What.FRESHNESS, CONDITIONAL, message, identity=[sorted(before), sorted(after)])


def _freshness(config: Mapping[str, Any]) -> set[tuple[str, str]]:
    terms = {
        **(config.get("freshness") or {}),
        **{key: config.get(key) for key in ("loaded_at_field", "loaded_at_query")},
    }
    said = {key: value for key, value in terms.items() if value and (not isinstance(value, dict) or value.get("count"))}
    return {(key, str(sorted(value.items()) if isinstance(value, dict) else value)) for key, value in said.items()}


def _baseline_changes(sides: Sides) -> Iterator[Change]:
    """Or a change could approve itself by running `weir baseline`."""
    if sides.base.baseline is None:
        return
    now = sides.head.project.policy.baseline.entries
    if added := sorted(now.keys() - sides.base.baseline.entries.keys()):
        rules = ", ".join(sorted({now[key].rule for key in added}))
        yield Change("", What.POLICY, CONDITIONAL, f"{BASELINE_NAME} accepts more findings of {rules}", identity=added)


def file_changes(sides: Sides) -> Iterator[Change]:
    yield from _baseline_changes(sides)
    if sides.base.policy_file.text == sides.head.policy_file.text:
        return
    before, after = settings_of(sides.base.policy_file), settings_of(sides.head.policy_file)
    for key in sorted(before.keys() | after.keys()):
        was, now = before.get(key, "unset"), after.get(key, "unset")
        if was.lower() != now.lower():
            detail = f" from {was} to {now}" if max(len(was), len(now)) <= _SHOWN else ""
            yield Change("", What.POLICY, CONDITIONAL, f"weir.yml changed `{key}`{detail}", identity=[key, was, now])
