"""Runs models up to the gate, and no further."""

from collections.abc import Collection, Sequence

from dbt_weir.bridge.mode import BuildMode, RunKind
from dbt_weir.bridge.runner import Runner, fresh_copy
from dbt_weir.errors import InputError
from dbt_weir.features.gate.tries import Tried, with_failures
from dbt_weir.warehouses.connection import NodeResult
from dbt_weir.warehouses.errors import CONNECTION_LOST, RECONNECT


def try_models(dbt: Runner, node_ids: Collection[str], flags: Sequence[str]) -> tuple[list[Tried], int]:
    """What became of each model or batch, and how many of the project's own hooks were skipped."""
    manifest = fresh_copy(dbt.manifest)
    hooks = [manifest.nodes.pop(key) for key, node in dbt.manifest.nodes.items() if node.resource_type == "operation"]
    tries: list[Tried] = []
    results = dbt.invoke_on(manifest, "build", node_ids, flags=flags, mode=BuildMode(RunKind.TRY, tries=tries))
    # dbt answers Ctrl-C by returning the results that it has.
    results = {**dict.fromkeys(node_ids, NodeResult("skipped")), **results}
    # dbt was told that each try went well, so its results do not show this.
    if any(tried.release.note.endswith(CONNECTION_LOST) for tried in tries):
        raise InputError("the warehouse", CONNECTION_LOST, RECONNECT)
    return with_failures(tries, results), sum("weir_guard" not in hook.raw_code for hook in hooks)
