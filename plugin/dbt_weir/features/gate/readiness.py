"""The releases that a model's rows come from."""

from collections.abc import Collection

from dbt_weir.project.graph import reach
from dbt_weir.project.model import Node, Project


def recorded_parents(project: Project, model: Node, recorded: Collection[str]) -> list[str]:
    """The recorded models whose rows it reads, directly or through views."""
    nodes = project.nodes
    read = reach(model.parents, lambda key: nodes[key].parents if nodes[key].is_inlined else ())
    return sorted(key for key in read if key in recorded)
