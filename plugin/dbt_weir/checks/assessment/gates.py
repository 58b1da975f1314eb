"""The gates, and which rules belong to each."""

from msgspec import Struct

from dbt_weir.checks.names import check_of


class Charter(Struct, frozen=True):
    id: str
    title: str
    # What supplies its evidence.
    command: str
    # Checks, and single rules. A rule's own entry wins over its check's.
    rules: tuple[str, ...] = ()


GATES = (
    Charter("schema", "Schema compatibility", "weir assess --base DIR", ("contract",)),
    Charter(
        "consumers",
        "Consumers validated",
        "weir assess --base DIR",
        ("contract/exposure-column", "contract/retired-consumer"),
    ),
    Charter("reruns", "Re-runs proved", "weir replay", ("rerun", "replay")),
    Charter("quality", "Quality gates publication", "dbt build", ("policy",)),
    Charter("personal-data", "Personal data classified and erasable", "dbt compile", ("pii",)),
    Charter("partitioning", "Partitioning and skew", "dbt compile", ("partition", "cost/cross-join")),
    Charter(
        "scans",
        "Full scans removed or budgeted",
        "dbt run-operation weir_check",
        ("partition/missing-filter", "cost/over-budget", "cost/over-total"),
    ),
    Charter("streams", "Stream settings", "dbt compile", ("stream",)),
    Charter("lineage", "Lineage registered", "dbt compile", ("lineage", "contract/layer-order")),
    Charter("freshness", "Freshness and lag", "dbt source freshness"),
    Charter("experiments", "Experiments", "dbt build", ("experiment",)),
    Charter("ml", "ML data", "dbt build", ("ml",)),
    Charter("spending", "Storage, egress and cost anomalies", "dbt build", ("cost",)),
)
_BY_RULE = {name: gate.id for gate in GATES for name in gate.rules}


def gate_of_rule(rule: str) -> str | None:
    return _BY_RULE.get(rule) or _BY_RULE.get(check_of(rule))
