"""What the semantic layer defines, without the prose and the defaults that differ between versions of dbt."""

from collections.abc import Mapping

from msgspec import Struct

from dbt_weir.project.artifacts import Manifest, Resource

# `input_measures` is what dbt derives from a metric's other parameters.
_NO_MEANING = frozenset({"description", "label", "metadata", "config", "create_metric", "input_measures"})


class Definition(Struct, frozen=True):
    # By a name for messages, such as "filter" or "measure revenue".
    parts: Mapping[str, object]
    needs: tuple[str, ...]
    # The node that a semantic model stands on.
    model: str | None = None


def definitions(manifest: Manifest) -> dict[str, Definition]:
    found = {key: _semantic_model(model) for key, model in (manifest.semantic_models or {}).items()}
    for key, metric in (manifest.metrics or {}).items():
        parts = {"type": metric.type, "formula": _plain(metric.type_params), "filter": _plain(metric.filter)}
        found[key] = Definition(parts, metric.needs)
    for key, query in (manifest.saved_queries or {}).items():
        found[key] = Definition({"query": _plain(query.query_params)}, query.needs)
    return found


def _semantic_model(model: Resource) -> Definition:
    kinds = {"entity": model.entities, "dimension": model.dimensions, "measure": model.measures}
    parts = {f"{kind} {each.get('name')}": _plain(each) for kind, elements in kinds.items() for each in elements or ()}
    return Definition({**parts, "defaults": _plain(model.defaults)}, model.needs, next(iter(model.needs), None))


def _plain(value: object) -> object:
    if isinstance(value, dict):
        items = ((key, _plain(item)) for key, item in value.items() if key not in _NO_MEANING)
        # A zero is a value, as in `fill_nulls_with: 0`.
        return {key: item for key, item in items if item is not None and item is not False} or None
    if isinstance(value, list):
        return [_plain(item) for item in value] or None
    return value.strip() if isinstance(value, str) else value
