"""Runs models up to the gate, and no further."""

from collections.abc import Collection, Sequence

from dbt_weir.bridge.patches import trying
from dbt_weir.bridge.runner import Runner, fresh_copy
from dbt_weir.operations.publish.tries import Tried, with_failures


def try_models(dbt: Runner, node_ids: Collection[str], flags: Sequence[str]) -> tuple[list[Tried], int]:
    """What became of each model or batch, and how many of the project's own hooks were skipped."""
    manifest = fresh_copy(dbt.manifest)
    hooks = [manifest.nodes.pop(key) for key, node in dbt.manifest.nodes.items() if node.resource_type == "operation"]
    with trying() as tries:
        results = dbt.invoke_on(manifest, "build", node_ids, flags=flags)
    return with_failures(tries, results), sum("weir_guard" not in hook.raw_code for hook in hooks)
