"""Edits to an event taxonomy, which is a contract with those who send the events and with those who read them."""

from collections.abc import Iterator

from dbt_weir.features.diff.change import (
    BREAKING,
    COMPATIBLE,
    CONDITIONAL,
    EVERY_ROW,
    NOTHING,
    Change,
    Grade,
    What,
)
from dbt_weir.features.diff.states.sides import Pair
from dbt_weir.project.experiments.events import Event, Taxonomy


def taxonomy_changes(pair: Pair) -> Iterator[Change]:
    for grade, message in _edits(pair.old.taxonomy, pair.new.taxonomy):
        effect = NOTHING if grade is COMPATIBLE else EVERY_ROW
        yield Change(pair.new.id, What.EVENT, grade, message, effect=effect, loosens=pair.new.taxonomy is None)


def _edits(old: Taxonomy | None, new: Taxonomy | None) -> Iterator[tuple[Grade, str]]:
    if old is None or new is None:
        if new:
            yield CONDITIONAL, f"has a new taxonomy, and accepts only {', '.join(map(str, new.events))}"
        elif old:
            yield CONDITIONAL, "no longer has a taxonomy that can be read, so nothing is promised of its events"
        return
    for part in ("name", "version", "time"):
        before, after = getattr(old, f"{part}_column"), getattr(new, f"{part}_column")
        if before and after and before.lower() != after.lower():
            yield CONDITIONAL, f"reads an event's {part} from {after}, not from {before}"
    for event in old.events:
        # An event that loses its versions still accepts each of them.
        successor = next((each for each in new.named(event.name) if each.version in (event.version, None)), None)
        if successor:
            yield from _field_edits(event, successor)
        elif event.deprecated:
            yield CONDITIONAL, f"no longer accepts the deprecated event {event}, even among the rows that it has"
        else:
            yield BREAKING, f"no longer accepts the event {event}, which was not deprecated"
    for event in new.events:
        if all(each.version != event.version for each in old.named(event.name)):
            yield COMPATIBLE, f"accepts the new event {event}"


def _field_edits(old: Event, new: Event) -> Iterator[tuple[Grade, str]]:
    before, after = set(map(str.lower, old.required)), set(map(str.lower, new.required))
    for field in sorted(after - before):
        yield BREAKING, f"now rejects the event {old} when it has no {field}"
    for field in sorted(before - after):
        yield CONDITIONAL, f"no longer requires {field} of the event {old}, so readers may find it NULL"
    if old.deprecated != new.deprecated:
        yield COMPATIBLE, f"{'deprecates' if new.deprecated else 'no longer deprecates'} the event {old}"
