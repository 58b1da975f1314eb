"""Edits to the semantic layer: a metric, a semantic model or a saved query that now means something else."""

from collections.abc import Iterator, Mapping

from msgspec import Struct

from dbt_weir.features.diff.change import CONDITIONAL, Change, Effect, What
from dbt_weir.features.diff.states.sides import Sides
from dbt_weir.project.artifacts import Manifest, Resource
from dbt_weir.project.consumers import words

# `input_measures` is what dbt derives from a metric's other parameters.
_NO_MEANING = frozenset({"description", "label", "metadata", "config", "create_metric", "input_measures"})


class _Definition(Struct, frozen=True):
    # The parts of its definition, by the name that a message gives them, such as "filter" or "measure revenue".
    parts: Mapping[str, object]
    needs: tuple[str, ...]
    # The model that a semantic model reads.
    model: str | None = None


def _definitions(manifest: Manifest) -> dict[str, _Definition]:
    found = {key: _semantic_model(model) for key, model in (manifest.semantic_models or {}).items()}
    for key, metric in (manifest.metrics or {}).items():
        parts = {"type": metric.type, "formula": _plain(metric.type_params), "filter": _plain(metric.filter)}
        found[key] = _Definition(parts, metric.needs)
    for key, query in (manifest.saved_queries or {}).items():
        found[key] = _Definition({"query": _plain(query.query_params)}, query.needs)
    return found


def _semantic_model(model: Resource) -> _Definition:
    kinds = {"entity": model.entities, "dimension": model.dimensions, "measure": model.measures}
    parts = {f"{kind} {each.get('name')}": _plain(each) for kind, elements in kinds.items() for each in elements or ()}
    return _Definition({**parts, "defaults": _plain(model.defaults)}, model.needs, next(iter(model.needs), None))


def _plain(value: object) -> object:
    """Leave out descriptions, and the empty defaults that differ between versions of dbt."""
    if isinstance(value, dict):
        items = ((key, _plain(item)) for key, item in value.items() if key not in _NO_MEANING)
        # A zero is a value, as in `fill_nulls_with: 0`.
        return {key: item for key, item in items if item is not None and item is not False} or None
    if isinstance(value, list):
        return [_plain(item) for item in value] or None
    return value.strip() if isinstance(value, str) else value


def metric_changes(sides: Sides) -> Iterator[Change]:
    """A metric that is only new changes nobody's figures, so it is not listed."""
    old, new = _definitions(sides.base.manifest), _definitions(sides.head.manifest)
    for key, before in old.items():
        after, kind = new.get(key), key.partition(".")[0].replace("_", " ")
        if after is None:
            yield Change(key, What.METRIC, CONDITIONAL, f"is a {kind} that was removed", effect=Effect(in_base=True))
            continue
        parts = sorted(name for name, value in before.parts.items() if after.parts.get(name) != value)
        if before.model and after.model and sides.counterpart(before.model, (after.model,)) != after.model:
            parts.append("model")
        if parts:
            users = (other for other in new if other != key and _uses(other, new[other], key, parts))
            message = f"is a {kind} whose {', '.join(parts)} changed"
            identity = [after.model, [(name, before.parts.get(name), after.parts.get(name)) for name in parts]]
            yield Change(key, What.METRIC, CONDITIONAL, message, identity=identity, affected=tuple(users))


def _uses(user_id: str, user: _Definition, key: str, parts: list[str]) -> bool:
    """A measure counts for the metrics that name it, and a dimension also for those that reach it by a join."""
    # In dbt's newer syntax a simple metric is a measure of its own name.
    named = {piece for word in words(user.parts, user_id.rpartition(".")[2]) for piece in (word, *word.split("__"))}
    for part in parts:
        kind, _, name = part.partition(" ")
        if kind == "measure":
            is_used = key in user.needs and name.lower() in named
        else:
            is_used = key in user.needs or (not user.model and name.lower() in named - {""})
        if is_used:
            return True
    return False
