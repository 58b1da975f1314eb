"""Nodes, exposures and functions that came or went, and models that were versioned, deprecated or retired."""

from collections.abc import Iterator

from dbt_weir.features.diff.change import (
    BREAKING,
    COMPATIBLE,
    CONDITIONAL,
    EVERY_ROW,
    Change,
    Effect,
    Step,
    What,
    policy_change,
)
from dbt_weir.features.diff.states.functions import UNNAMED
from dbt_weir.features.diff.states.sides import Pair, Sides
from dbt_weir.project.model import Exposure, Node


def added_nodes(sides: Sides) -> Iterator[Change]:
    new = [node for key, node in sides.head.project.nodes.items() if key not in sides.pairs]
    sides.new.prepare(node.id for node in new)
    for node in new:
        if version := sides.new_versions.get(node.id):
            message = f"is a new version of {version.old.name}"
            message += ", which a `ref` with no version now gets" * sides.head.is_latest(node.id)
            yield Change(node.id, What.VERSION, COMPATIBLE, message, follows=version.old.id)
        elif reason := sides.new.columns.of(node.id).reason:
            message = f"is a new {node.kind.value}, which could not be analysed: {reason}"
            yield Change(node.id, What.ADDED, CONDITIONAL, message, identity=[sides.head.source_text(node.id)])
        else:
            yield Change(node.id, What.ADDED, COMPATIBLE, f"is a new {node.kind.value}")


def deleted_nodes(sides: Sides) -> Iterator[Change]:
    for key, node in sides.base.project.nodes.items():
        if key not in sides.in_head:
            day = sides.base.deprecated_on(key)
            if day and day < sides.head.project.today:
                grade, message = COMPATIBLE, f"was deleted, after its deprecation date of {day}"
            elif node.retired:
                grade, message = CONDITIONAL, "was deleted, having been retired"
            else:
                grade, message = BREAKING, f"was deleted{f' before its deprecation date of {day}' if day else ''}"
            # dbt drops nothing, so the table stays behind and goes stale.
            step = Step.MIGRATION if node.has_table else None
            effect = Effect(rows=True, spreads=False, in_base=True)
            yield Change(key, What.DELETED, grade, message, None, effect, step=step)


def stage_changes(pair: Pair) -> Iterator[Change]:
    sides, (old, new) = pair.sides, pair
    if new.retired and not old.retired:
        message = "was retired: its table stays, and is no longer refreshed"
        yield Change(new.id, What.RETIRED, CONDITIONAL, message, None, EVERY_ROW, step=Step.MIGRATION)
    elif old.retired and not new.retired:
        step = Step.BACKFILL if new.incremental else None
        yield Change(new.id, What.RETIRED, CONDITIONAL, "is back in service", None, EVERY_ROW, step=step)
    before, after = sides.base.deprecated_on(old.id), sides.head.deprecated_on(new.id)
    if before != after:
        is_sooner = after is not None and (after < sides.head.project.today or (before is not None and after < before))
        message = f"has the deprecation date {after}" if after else "is no longer deprecated"
        message += f", not {before}" if before and after else ""
        yield Change(new.id, What.DEPRECATION, CONDITIONAL if is_sooner else COMPATIBLE, message)
    if old.version and not sides.base.is_latest(old.id) and sides.head.is_latest(new.id):
        yield Change(new.id, What.VERSION, COMPATIBLE, "is now the version that a `ref` with no version gets")


def destination_changes(sides: Sides) -> Iterator[Change]:
    old = {exposure.id: exposure for exposure in sides.base.project.exposures}
    new = {exposure.id: exposure for exposure in sides.head.project.exposures}
    for key in sorted(old.keys() | new.keys()):
        before, after = _reads(old.get(key), sides.in_head), _reads(new.get(key), {})
        name = (new.get(key) or old[key]).name
        if key in old and key in new and old[key].region and not new[key].region:
            message = f"the exposure {name} no longer declares its export_region, so no regional limit applies to it"
            yield policy_change("", What.POLICY, message, True)
        for node in sorted(before.keys() | after.keys()):
            if node not in before:
                message = f"has a new destination, the exposure {name}"
                yield Change(node, What.DESTINATION, COMPATIBLE, message, affected=(key,))
            elif node not in after:
                yield Change(node, What.DESTINATION, COMPATIBLE, f"no longer feeds the exposure {name}")
            elif before[node] != after[node]:
                columns = ", ".join(sorted(after[node])) if after[node] else "every column"
                message = f"feeds the exposure {name}, which now reads {columns}"
                yield Change(node, What.DESTINATION, COMPATIBLE, message)


def _reads(exposure: Exposure | None, ids: dict[str, str]) -> dict[str, frozenset[str]]:
    if exposure is None:
        return {}
    return {ids.get(key, key): frozenset(map(str.lower, exposure.reads.get(key, ()))) for key in exposure.parents}


def new_readers_of_retired(sides: Sides) -> Iterator[Change]:
    nodes = sides.head.project.nodes
    if not any(node.retired for node in nodes.values()):
        return
    known: list[Node | Exposure] = [*sides.base.project.nodes.values(), *sides.base.project.exposures]
    before = {(sides.in_head.get(each.id, each.id), sides.in_head.get(key)) for each in known for key in each.parents}
    readers: list[Node | Exposure] = [*nodes.values(), *sides.head.project.exposures]
    for reader in readers:
        for key in reader.parents:
            if nodes[key].retired and (reader.id, key) not in before:
                message = f"is retired, and takes no new consumer such as {reader.name}"
                yield Change(key, What.RETIRED_CONSUMER, BREAKING, message, affected=(reader.id,), broken=(reader.id,))


def function_changes(sides: Sides) -> Iterator[Change]:
    """Report the function itself. Each model that calls it gets a change of its own."""
    for name, edit in sides.changed_functions.items():
        is_new, is_gone = name not in sides.base_functions, name not in sides.head_functions
        subject = "a function whose name Jinja computes" if name == UNNAMED else f"the function {name}"
        message = f"{subject} {'is new' if is_new else 'is no longer defined' if is_gone else 'has another definition'}"
        grade = COMPATIBLE if is_new else CONDITIONAL
        yield Change("", What.FUNCTION, grade, message, identity=[name, edit], inherited=name != UNNAMED)
