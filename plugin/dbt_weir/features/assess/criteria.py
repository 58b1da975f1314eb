"""The gates, and the rules, tests and kinds of change that belong to each."""

from msgspec import Struct

from dbt_weir.checks.names import check_of
from dbt_weir.features.diff.change import What

SCHEMA, CONSUMERS, RERUNS, QUALITY = "schema", "consumers", "reruns", "quality"
PERSONAL_DATA, PARTITIONING, SCANS, LINEAGE = "personal-data", "partitioning", "scans", "lineage"
FRESHNESS, SPENDING = "freshness", "spending"

WITH_BASE = "weir assess --base DIR"


class Charter(Struct, frozen=True):
    id: str
    title: str
    # What supplies its evidence.
    command: str
    # Why it does not apply, where nothing is put to it.
    idle: str
    # Checks, and single rules. A rule's own entry wins over its check's.
    rules: tuple[str, ...] = ()
    # Generic tests. Any other test belongs to quality.
    tests: tuple[str, ...] = ()
    # Any other kind belongs to schema.
    changes: tuple[What, ...] = ()
    # Only a model's SQL can show that its rules have nothing to say.
    reads_sql: bool = False


GATES = (
    Charter(SCHEMA, "Schema compatibility", WITH_BASE, "there is no model", ("contract",)),
    Charter(
        CONSUMERS,
        "Consumers validated",
        WITH_BASE,
        "there is no model",
        ("contract/exposure-column", "contract/retired-consumer"),
        changes=(What.RETIRED_CONSUMER, What.METRIC, What.DESTINATION),
    ),
    Charter(RERUNS, "Re-runs proved", "weir replay", "no model is incremental", ("rerun", "replay")),
    Charter(
        QUALITY,
        "Quality gates publication",
        "dbt build",
        "there is nothing to build",
        ("policy", "custom"),
        changes=(What.TEST, What.WAIVER, What.POLICY),
    ),
    Charter(
        PERSONAL_DATA,
        "Personal data classified and erasable",
        "dbt compile",
        "no column is tagged as personal, or has a name that looks so",
        ("pii",),
        tests=("weir_retention",),
        changes=(What.PII_TAG, What.PII_EXPOSED, What.COLUMN_TAG),
        reads_sql=True,
    ),
    Charter(
        PARTITIONING,
        "Partitioning and skew",
        "dbt compile",
        "no partitioned table is read or merged into, and no skew test is declared",
        ("partition", "cost/cross-join"),
        ("weir_skew",),
        (What.PARTITIONING,),
        reads_sql=True,
    ),
    Charter(
        SCANS,
        "Full scans removed or budgeted",
        "dbt run-operation weir_check",
        "no partitioned table is read, and no budget is declared",
        ("partition/missing-filter", "cost/over-budget", "cost/over-total"),
        changes=(What.BUDGET,),
        reads_sql=True,
    ),
    Charter("streams", "Stream settings", "dbt build", "no stream is declared", ("stream",), ("weir_stream",)),
    Charter(LINEAGE, "Lineage registered", "dbt compile", "there is no model", ("lineage", "contract/layer-order")),
    Charter(
        FRESHNESS,
        "Freshness and lag",
        "dbt source freshness",
        "no source is read",
        changes=(What.FRESHNESS,),
    ),
    Charter(
        "experiments",
        "Experiments",
        "dbt build",
        "no experiment is declared",
        ("experiment",),
        ("weir_sample_ratio", "weir_one_variant", "weir_exposed_first", "weir_no_overlap"),
    ),
    Charter(
        "ml",
        "ML data",
        "dbt build",
        "no ML data is declared",
        ("ml",),
        ("weir_drift", "weir_fairness", "weir_serving_skew", "weir_no_future_features"),
    ),
    Charter(
        SPENDING,
        "Storage, egress and cost anomalies",
        "dbt build",
        "no export is declared, no table grows with every run, and no model has earlier runs to depart from",
        ("cost",),
    ),
)
# Where one of these only warns, or is waived, what its gate's title claims is still not shown.
LEAVE_IT_OPEN = ("pii/suspected", "pii/no-erasure", "pii/no-subject-key", "lineage/coverage", "experiment/untested")
_BY_RULE = {name: gate.id for gate in GATES for name in gate.rules}
_BY_TEST = {name: gate.id for gate in GATES for name in gate.tests}
_BY_CHANGE = {what: gate.id for gate in GATES for what in gate.changes}


def gate_of_rule(rule: str) -> str | None:
    return _BY_RULE.get(rule) or _BY_RULE.get(check_of(rule))


def gate_of_test(generic: str | None) -> str:
    return _BY_TEST.get(generic or "", QUALITY)


def gate_of_change(what: What) -> str:
    return _BY_CHANGE.get(what, SCHEMA)
