"""Whether a dbt command did all that it was asked to, and the line that says so if it did not."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from dbt_weir.reports.terminal import safe, some
from dbt_weir.state.releases.records import Outcome, Release

_FAILED = ("error", "fail", "partial success", "runtime error")


class Ending(NamedTuple):
    failed: bool
    # Empty if the command was a success.
    lines: list[str]


def ending_of(task: Any, selected: Collection[str], releases: Sequence[Release]) -> Ending:
    """Compare dbt's results with the selected nodes and the project's hooks. After Ctrl-C, some have no result."""
    manifest, results = task.manifest, task.node_results
    expected = {*selected, *(key for key, node in manifest.nodes.items() if node.resource_type == "operation")}
    ended = {result.node.unique_id: str(result.status) for result in results}
    # `weir try` tells dbt that all went well.
    ended.update({one.model: "error" for one in releases if one.outcome in (Outcome.REJECTED, Outcome.FAILED)})
    names = {result.node.unique_id: result.node.name for result in results}
    wanted = [key for key in expected if key in manifest.nodes and not manifest.nodes[key].is_ephemeral_model]
    names.update({key: manifest.nodes[key].name for key in wanted})
    groups = {
        "failed": [key for key, status in ended.items() if status in _FAILED],
        "skipped": [key for key in wanted if ended.get(key) == "skipped"],
        "not finished": [key for key in wanted if key not in ended],
    }
    parts = [f"{label}: {some(sorted(names[key] for key in keys))}" for label, keys in groups.items() if keys]
    return Ending(bool(groups["failed"]), [safe(f"  The run did not succeed ({'; '.join(parts)}).")] if parts else [])
