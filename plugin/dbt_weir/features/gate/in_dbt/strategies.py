"""How one run of a model can be tested before readers see it."""

import re
from collections.abc import Sequence
from typing import Any

from dbt_weir.bridge.compat import get_adapter_package_names
from dbt_weir.bridge.connection import ThreadConnection, has_transactions
from dbt_weir.bridge.evidence_collector import EvidenceCollector
from dbt_weir.features.gate.in_dbt.context import GateContext
from dbt_weir.features.gate.in_dbt.dbt_nodes import dbt_relation
from dbt_weir.project.model import Node
from dbt_weir.state.releases.preview import OVERWRITE, STRATEGIES
from dbt_weir.state.releases.records import GateStrategy
from dbt_weir.warehouses.engine import Engine
from dbt_weir.warehouses.registry import engine_for
from dbt_weir.warehouses.relation import Relation

_KNOWN = ("table", "view", "incremental", "snapshot", "external")
_COMMITS = re.compile(r"\b(?:commit|rollback)\b|(?:^|;)\s*(?:end|abort)\b\s*(?:;|$|transaction|work)", re.IGNORECASE)


def choose_strategy(gate: GateContext, node: Node, model: Any, *, rebuilt: bool) -> tuple[GateStrategy, str]:
    """Return how this model can be gated and, if it cannot be, the reason."""
    collector, adapter = gate.collector, gate.collector.adapter
    if collector.limited:
        return GateStrategy.NONE, "it was built under --empty or --sample"
    macro = collector.manifest.find_materialization_macro_by_name(
        collector.config.project_name, node.materialized, adapter.type()
    )
    if node.materialized not in _KNOWN or not macro or macro.package_name not in _own_packages(adapter):
        return GateStrategy.NONE, f"weir does not know what the materialization `{node.materialized}` does"
    no_transaction = _why_no_transaction(collector, node, model)
    no_stage = _why_no_stage(gate.engine, node, model, rebuilt=rebuilt)
    no_stage = no_stage or gate.engine.why_no_stage(adapter, model, is_optional=gate.can_take_back)
    if no_transaction and no_stage:
        return GateStrategy.NONE, f"{no_transaction}, and {no_stage}"
    # A stage would not show the rows that a backfill deletes.
    staged = no_transaction or (collector.project.policy.always_stage and not no_stage and not gate.mode.backfill)
    return GateStrategy.STAGE if staged else GateStrategy.TRANSACTION, ""


def ungated(collector: EvidenceCollector, nodes: Sequence[Node]) -> dict[str, str]:
    """Return, by unique id, what each model that the engine cannot gate would need."""
    ids = {Relation.parse(node.relations[0]): node.id for node in nodes}
    configs = {relation: collector.manifest.nodes[key].config for relation, key in ids.items()}
    with collector.adapter.connection_named("weir"):
        found = engine_for(collector.project.adapter).ungated(ThreadConnection(collector.adapter), configs)
    return {ids[relation]: need for relation, need in found.items()}


def _why_no_transaction(collector: EvidenceCollector, node: Node, model: Any) -> str | None:
    if not has_transactions(collector.adapter, dbt_relation(collector, model)):
        return "it is built with no transaction"
    if node.materialized == "external":
        return "it writes a file"
    if node.python:
        return "Python may write through a connection of its own"
    hooks = (hook.sql for hook in (*model.config.pre_hook, *model.config.post_hook) if hook.transaction)
    return "one of its hooks may commit" if any(_may_commit(collector, hook) for hook in hooks) else None


def _may_commit(collector: EvidenceCollector, hook: str) -> bool:
    """Search the hook and the macros that it can call. `Attempt` deals with a commit that this search misses."""
    ours = _own_packages(collector.adapter)
    macros = collector.macros_of(hook)
    texts = (text for macro_id, text in macros.items() if macro_id.split(".")[1] not in ours)
    return any(_COMMITS.search(text) for text in (hook, *texts))


def _why_no_stage(engine: Engine, node: Node, model: Any, *, rebuilt: bool) -> str | None:
    if node.snapshot:
        return "a snapshot cannot be staged"
    if node.incremental is None or rebuilt:
        return None
    is_unknown_overwrite = node.incremental.strategy == OVERWRITE and not engine.overwrites_partitions
    if node.incremental.strategy not in STRATEGIES or is_unknown_overwrite:
        return f"the strategy `{node.incremental.strategy}` cannot be staged"
    setting = next((name for name in engine.custom_merge_config if model.config.get(name)), None)
    return f"a merge with `{setting}` cannot be staged" if setting and node.incremental.strategy == "merge" else None


def _own_packages(adapter: Any) -> list[str]:
    return get_adapter_package_names(adapter.type())
