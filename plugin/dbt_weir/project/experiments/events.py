"""An event taxonomy: the events that a model accepts. macros/weir/weir_events.sql reads the same declaration."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from dbt_weir.project import values

_KEYS = ("name", "version", "required", "deprecated", "description")


class Event(Struct, frozen=True):
    name: str
    # None stands for any version.
    version: str | None
    required: tuple[str, ...]
    deprecated: bool

    def __str__(self) -> str:
        return self.name if self.version is None else f"{self.name} v{self.version}"


class Taxonomy(Struct, frozen=True):
    events: tuple[Event, ...]
    name_column: str
    # None where no event has a version.
    version_column: str | None
    time_column: str | None

    def named(self, name: str) -> list[Event]:
        return [event for event in self.events if event.name == name]


def read_taxonomy(events: tuple[Event, ...], meta: Mapping[str, Any], event_time: str | None) -> Taxonomy:
    has_versions = any(event.version is not None for event in events)
    return Taxonomy(
        events,
        values.scalar(meta.get("event_name_column")) or "event_name",
        (values.scalar(meta.get("event_version_column")) or "event_version") if has_versions else None,
        values.scalar(meta.get("event_time_column")) or event_time,
    )


def read_events(value: object) -> tuple[Event, ...]:
    """Raises ValueError, whose text follows the value."""
    if not isinstance(value, list) or not value:
        raise ValueError("is not a list of events")
    events = tuple(map(_event, value))
    versions: dict[str, set[str | None]] = {}
    for event in events:
        seen = versions.setdefault(event.name, set())
        if event.version in seen:
            raise ValueError(f"lists {values.show(event)} twice")
        seen.add(event.version)
        if None in seen and len(seen) > 1:
            raise ValueError(f"lists {values.show(event.name)} both with and without a version")
    return events


def _event(entry: object) -> Event:
    fields = {values.fold(key): item for key, item in entry.items()} if isinstance(entry, Mapping) else {"name": entry}
    name = fields.get("name")
    if not isinstance(name, str) or not name.strip():
        raise ValueError("has an event with no name")
    # A misspelt `required` would let bad rows in.
    for key, meant in values.misspelt(fields, _KEYS, 0.7):
        raise ValueError(f"gives {values.show(name)} the key {values.show(key)}, which looks like `{meant}`")
    version, deprecated = fields.get("version"), fields.get("deprecated")
    if version is not None and not values.scalar(version):
        raise ValueError(f"gives {values.show(name)} a version that is not one number or word")
    try:
        required = values.column_names(fields.get("required") or [])
    except ValueError:
        raise ValueError(f"gives {values.show(name)} a `required` that is not a list of columns") from None
    is_deprecated = bool(values.scalar(deprecated)) and values.retirement(deprecated) is not None
    return Event(name.strip(), None if version is None else values.scalar(version), required, is_deprecated)
