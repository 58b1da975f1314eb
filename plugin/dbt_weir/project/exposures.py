"""Exposures, with the columns that each says it reads."""

from collections.abc import Mapping

from dbt_weir.project import values
from dbt_weir.project.artifacts import Manifest, Resource
from dbt_weir.project.graph import reach
from dbt_weir.project.meta import merge
from dbt_weir.project.model import Exposure, Node


def read_exposures(manifest: Manifest, nodes: Mapping[str, Node]) -> tuple[Exposure, ...]:
    between = {**(manifest.metrics or {}), **(manifest.semantic_models or {}), **(manifest.saved_queries or {})}
    exposures = []
    for key, exposure in sorted((manifest.exposures or {}).items()):
        # A dashboard that reads a metric is fed by the metric's models.
        needs = reach(exposure.needs, lambda other: between[other].needs if other in between else ())
        parents = tuple(sorted(other for other in needs if other in nodes))
        reads, mistakes = _registered(exposure, [nodes[parent] for parent in parents])
        region = values.scalar(merge(exposure.meta, (exposure.config or {}).get("meta")).get("export_region")) or None
        exposures.append(Exposure(key, exposure.name, values.owner(exposure.owner), parents, reads, mistakes, region))
    return tuple(exposures)


def _registered(exposure: Resource, parents: list[Node]) -> tuple[dict[str, tuple[str, ...]], tuple[str, ...]]:
    said = merge(exposure.meta, (exposure.config or {}).get("meta")).get("reads")
    if said is None:
        return {}, ()
    if not isinstance(said, Mapping):
        return {}, (f"sets `reads` to {values.show(said)}, which is not a map from models to columns",)
    reads: dict[str, tuple[str, ...]] = {}
    mistakes = []
    for name, columns in said.items():
        named = [node.id for node in parents if str(name).strip().lower() in _names(node)]
        if not named:
            mistakes.append(f"registers columns of {values.show(name)}, which it does not depend on")
        try:
            reads |= dict.fromkeys(named, values.column_names(columns))
        except ValueError as error:
            mistakes.append(f"has an entry in `reads` for {values.show(name)} that {error}")
    return reads, tuple(mistakes)


def _names(node: Node) -> tuple[str, ...]:
    name = node.name.lower()
    return name, name.removesuffix(f".v{node.version}".lower())
