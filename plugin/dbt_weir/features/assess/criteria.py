"""The criteria, and the rules, tests and kinds of change that belong to each."""

from msgspec import Struct

from dbt_weir.checks.names import check_of
from dbt_weir.features.diff.change import What

SCHEMA, CONSUMERS, RERUNS, QUALITY = "schema", "consumers", "reruns", "quality"
PERSONAL_DATA, PARTITIONING, SCANS, LINEAGE = "personal-data", "partitioning", "scans", "lineage"
FRESHNESS, SPENDING = "freshness", "spending"

WITH_BASE = "weir assess --base DIR"


class Definition(Struct, frozen=True):
    id: str
    title: str
    # The command that supplies its evidence.
    command: str
    # The reason to give when the project has nothing for it to judge.
    not_applicable: str
    # The names of checks and of single rules. Name a rule only to put it elsewhere than the rest of its check.
    rules: tuple[str, ...] = ()
    # The names of generic tests. Any other test belongs to quality.
    tests: tuple[str, ...] = ()
    # The kinds of change. Any other kind belongs to schema.
    changes: tuple[What, ...] = ()
    # Whether it needs the models' SQL, so that SQL that cannot be read leaves it unproved.
    reads_sql: bool = False


CRITERIA = (
    Definition(SCHEMA, "Schema compatibility", WITH_BASE, "there is no model", ("contract",)),
    Definition(
        CONSUMERS,
        "Consumers validated",
        WITH_BASE,
        "there is no model",
        ("contract/exposure-column", "contract/retired-consumer"),
        changes=(What.RETIRED_CONSUMER, What.METRIC, What.DESTINATION),
    ),
    Definition(RERUNS, "Re-runs proved", "weir replay", "no model is incremental", ("rerun", "replay")),
    Definition(
        QUALITY,
        "Quality gates publication",
        "dbt build",
        "there is nothing to build",
        ("policy", "custom"),
        changes=(What.TEST, What.WAIVER, What.POLICY),
    ),
    Definition(
        PERSONAL_DATA,
        "Personal data classified and erasable",
        "dbt compile",
        "no column is tagged as personal, or has a name that looks so",
        ("pii",),
        tests=("weir_retention",),
        changes=(What.PII_TAG, What.PII_EXPOSED, What.COLUMN_TAG),
        reads_sql=True,
    ),
    Definition(
        PARTITIONING,
        "Partitioning and skew",
        "dbt compile",
        "no partitioned table is read or merged into, and no skew test is declared",
        ("partition", "cost/cross-join"),
        ("weir_skew",),
        (What.PARTITIONING,),
        reads_sql=True,
    ),
    Definition(
        SCANS,
        "Full scans removed or budgeted",
        "dbt run-operation weir_check",
        "no partitioned table is read, and no budget is declared",
        ("partition/missing-filter", "cost/over-budget", "cost/over-total"),
        changes=(What.BUDGET,),
        reads_sql=True,
    ),
    Definition("streams", "Stream settings", "dbt build", "no stream is declared", ("stream",), ("weir_stream",)),
    Definition(LINEAGE, "Lineage registered", "dbt compile", "there is no model", ("lineage", "contract/layer-order")),
    Definition(FRESHNESS, "Freshness and lag", "dbt source freshness", "no source is read", changes=(What.FRESHNESS,)),
    Definition(
        "experiments",
        "Experiments",
        "dbt build",
        "no experiment is declared",
        ("experiment",),
        ("weir_sample_ratio", "weir_one_variant", "weir_exposed_first", "weir_no_overlap"),
    ),
    Definition(
        "ml",
        "ML data",
        "dbt build",
        "no ML data is declared",
        ("ml",),
        ("weir_drift", "weir_fairness", "weir_serving_skew", "weir_no_future_features"),
    ),
    Definition(
        SPENDING,
        "Storage, egress and cost anomalies",
        "dbt build",
        "no export is declared, no table grows with every run, and no model has earlier runs to depart from",
        ("cost",),
    ),
)
# A finding of one of these rules leaves its criterion unproved, even if it only warns or is waived.
LEAVE_UNPROVED = ("pii/suspected", "pii/no-erasure", "pii/no-subject-key", "lineage/coverage", "experiment/untested")
_BY_RULE = {name: criterion.id for criterion in CRITERIA for name in criterion.rules}
_BY_TEST = {name: criterion.id for criterion in CRITERIA for name in criterion.tests}
_BY_CHANGE = {what: criterion.id for criterion in CRITERIA for what in criterion.changes}


def criterion_of_rule(rule: str) -> str:
    """A rule that the table does not name goes with its check, and a check that it does not name goes to quality."""
    return _BY_RULE.get(rule) or _BY_RULE.get(check_of(rule), QUALITY)


def criterion_of_test(generic: str | None) -> str:
    return _BY_TEST.get(generic or "", QUALITY)


def criterion_of_change(what: What) -> str:
    return _BY_CHANGE.get(what, SCHEMA)
