"""What an exposure declares about the ML model that it stands for."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from dbt_weir.project import values
from dbt_weir.project.model import Deployment, Node, TrainedVersion

_KEYS = ("ml_version", "ml_rollback_version", "ml_versions")


def _label(value: object) -> str:
    if isinstance(value, bool) or not values.scalar(value):
        raise ValueError("is not a word, a number or a date")
    return values.scalar(value)


def _features(value: object) -> tuple[tuple[str, str], ...]:
    if not isinstance(value, Mapping) or len(values.strings(list(value.values()))) != len(value):
        raise ValueError("is not a map from columns to types")
    return tuple((values.unquote(str(name).strip()), kind.strip()) for name, kind in value.items())


_VERSION_KEYS: Mapping[str, Callable[[object], Any]] = {
    "version": _label,
    "training_set": _label,
    "training_data_version": _label,
    "feature_set_version": _label,
    "features": _features,
    "approved_by": values.owner,
    "approved_on": values.day,
}


def read_deployment(meta: Mapping[str, Any], parents: Sequence[Node]) -> Deployment | None:
    """None if its `ml_` keys are another tool's."""
    mistakes = _misspelt(meta, _KEYS)
    if not mistakes and not any(key in meta for key in _KEYS):
        return None
    said = _read(meta, dict.fromkeys(_KEYS[:2], _label), mistakes)
    listed = meta.get("ml_versions") or []
    if not isinstance(listed, list) or not all(isinstance(entry, Mapping) for entry in listed):
        mistakes.append(f"sets `ml_versions` to {values.show(listed)}, which is not a list of maps")
        listed = []
    versions: dict[str, TrainedVersion] = {}
    for entry in ({values.fold(key): value for key, value in entry.items()} for entry in listed):
        mistakes += _misspelt(entry, tuple(_VERSION_KEYS))
        fields = _read(entry, _VERSION_KEYS, mistakes)
        if "version" not in fields or fields["version"] in versions:
            mistakes.append("has an entry in `ml_versions` with no `version` of its own")
        else:
            versions[fields["version"]] = TrainedVersion(**fields, node=_parent(fields.get("training_set"), parents))
    return Deployment(said.get("ml_version"), said.get("ml_rollback_version"), versions, tuple(mistakes))


def _read(said: Mapping[str, Any], keys: Mapping[str, Callable[[object], Any]], mistakes: list[str]) -> dict[str, Any]:
    found = {}
    for key in (key for key in keys if said.get(key) not in (None, "")):
        try:
            found[key] = keys[key](said[key])
        except ValueError as error:
            mistakes.append(f"sets `{key}` to {values.show(said[key])}, which {error}")
    return found


def _misspelt(said: Mapping[str, Any], keys: Sequence[str]) -> list[str]:
    return [f"has the key `{key}`, which looks like `{meant}`" for key, meant in values.misspelt(said, keys, 0.87)]


def _parent(name: str | None, parents: Sequence[Node]) -> str | None:
    named = [node.id for node in parents if name is None or node.is_called(name)]
    return named[0] if len(named) == 1 else None
