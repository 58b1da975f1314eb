"""Whether a test can judge a model now, or needs another that this run has yet to build."""

from collections.abc import Callable, Collection, Iterable

from msgspec import Struct

from dbt_weir.project.graph import reach
from dbt_weir.project.model import Kind, Node, Project


class Progress(Struct, frozen=True):
    """How far the run has come."""

    selected: Collection[str]
    # What it has yet to build, or failed to.
    pending: Collection[str]
    exists: Callable[[Node], bool]


def obstacle(project: Project, model: Node, needs: Iterable[str], run: Progress, *, shared: bool) -> str | None:
    """Why a test that reads `needs` cannot gate the model. It is `shared` if it is as much theirs as the model's."""
    nodes = project.nodes

    def above(node_ids: Iterable[str], through: Callable[[Node], bool] = lambda node: True) -> set[str]:
        return reach(node_ids, lambda key: nodes[key].parents if through(nodes[key]) else ())

    read = above((key for key in needs if key in nodes), lambda node: node.is_inlined and node.id != model.id)
    loading = {nodes[key].relations[0].lower() for key in run.pending if nodes[key].kind is Kind.SEED}
    for node in (nodes[key] for key in sorted(read - above([model.id])) if nodes[key].materialized != "ephemeral"):
        # Here and in the last case it holds older rows, and the test would blame the new ones for the difference.
        if model.id in above([node.id]):
            return f"needs {node.name}, which is built from {model.name}"
        if node.id in run.pending or node.relations[0].lower() in loading or not run.exists(node):
            return f"needs {node.name}, which was not built yet"
        if shared and node.has_query and not node.is_inlined and node.id not in run.selected:
            return f"needs {node.name}, which this run does not rebuild"
    return None


def recorded_parents(project: Project, model: Node, recorded: Collection[str]) -> list[str]:
    """The recorded models whose rows it reads, directly or through views."""
    nodes = project.nodes
    read = reach(model.parents, lambda key: nodes[key].parents if nodes[key].is_inlined else ())
    return sorted(key for key in read if key in recorded)
