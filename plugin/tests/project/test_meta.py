from datetime import date

import pytest

from builders import column, exposure, model, not_null, project, seed, snapshot, source
from dbt_weir.project.model import ExtraColumns, PartitionKey
from dbt_weir.project.policy import Waiver

WAIVER = {"rule": "rerun/no-key", "reason": "Append only", "owner": "growth", "until": "2099-01-31"}


def first(*nodes, **options):
    return project(*nodes, **options).nodes[nodes[0]["unique_id"]]


def described(entry, **options):
    return first(model("m", columns={"c": entry}), **options)


@pytest.mark.parametrize(
    ("entry", "pii"),
    [
        (column(pii=True), "personal"),
        (column(pii="Yes"), "personal"),
        (column(PII="Email"), "email"),
        (column(pii=["email", "name"]), "email, name"),
        (column(contains_pii="true"), "personal"),
        (column(sensitive=True), "personal"),
        (column(tags=["PII"]), "personal"),
        (column(tags=["pii:phone"], pii=True), "phone"),
        (column(tags=["pii"], pii=False), "personal"),
        (column(masking_policy="mp_encrypt_pii"), "personal"),
        (column(masking_policy="email_mask"), "email"),
        ({"config": {"meta": {"pii": "name"}}}, "name"),
        ({"config": {"tags": "pii"}}, "personal"),
        ({"databricks_tags": {"pii": "true"}}, "personal"),
        ({"config": {"databricks_tags": {"PII": ""}}}, "personal"),
        ({"policy_tags": ["pii_high"]}, "personal"),
        (column(masking_policy="hide_margins"), None),
        (column(masking_policy="non_pii_mask"), None),
        (column(sensitive="commercial"), None),
        (column(tags=["non-pii", "happiness"]), None),
        (column(pii=None), None),
        ({"policy_tags": ["projects/pii-vault/locations/eu/taxonomies/1/policyTags/2"]}, None),
    ],
)
def test_pii_conventions(entry, pii):
    node = described(entry)
    assert (node.columns[0].pii, node.columns[0].not_pii, node.mistakes) == (pii, False, ())


@pytest.mark.parametrize("no", [False, "false", "False", "no", "N", 0, "none", "non-PII"])
def test_pii_false_as_people_type_it(no):
    found = described(column(pii=no)).columns[0]
    assert (found.pii, found.not_pii, found.declassify) == (None, True, None)


def test_an_unreadable_pii_value_is_a_mistake_and_stays_personal():
    node = described(column(pii={"level": 3}))
    assert node.columns[0].pii == "personal"
    assert [(mistake.column, mistake.near_miss) for mistake in node.mistakes] == [("c", False)]


@pytest.mark.parametrize("entry", [column(Data_Subject=True), column(tags=["GDPR"])])
def test_the_policy_adds_keys_and_tags(entry):
    assert described(entry).columns[0].pii is None
    assert described(entry, policy="pii: {meta_keys: [data_subject], tags: [gdpr]}").columns[0].pii == "personal"


@pytest.mark.parametrize(("value", "kept"), [("Ten-year bands", "Ten-year bands"), (True, None), ("yes", None)])
def test_declassify_needs_a_reason(value, kept):
    node = described(column(declassify=value))
    assert (node.columns[0].declassify, len(node.mistakes)) == (kept, 0 if kept else 1)


@pytest.mark.parametrize(
    ("config", "proves"),
    [
        ({}, True),
        ({"severity": "error", "error_if": "> 0"}, True),
        ({"severity": "warn"}, False),
        ({"where": "id > 5"}, False),
        ({"error_if": ">100"}, False),
        ({"enabled": False}, False),
        ({"fail_calc": "0"}, False),
        ({"limit": 0}, False),
    ],
)
def test_only_a_test_that_fails_on_one_null_proves_not_null(config, proves):
    node = first(model("m", columns=["id", "other"]), not_null("m", '"ID"', **config))
    assert [found.not_null for found in node.columns] == [proves, False]


@pytest.mark.parametrize(
    ("adapter", "kind", "config", "proves"),
    [
        ("bigquery", "not_null", {"contract": True}, True),
        ("bigquery", "not_null", {}, False),
        ("bigquery", "not_null", {"contract": True, "materialized": "view"}, False),
        ("bigquery", "primary_key", {"contract": True}, False),
        ("postgres", "primary_key", {"contract": True}, True),
    ],
)
def test_only_an_enforced_constraint_proves_not_null(adapter, kind, config, proves):
    columns = {"a": column("int", constraints=[kind]), "b": "int", "c": "int"}
    fields = {"constraints": [{"type": kind, "columns": ["b"]}]}
    node = first(model("m", columns=columns, fields=fields, **config), adapter=adapter)
    assert [found.not_null for found in node.columns] == [proves, proves, False]


def test_a_seed_takes_its_column_types():
    node = first(seed("s", {"id": column(pii=True)}, column_types={"id": "text", "n": "int"}))
    assert [(c.name, c.data_type, c.pii) for c in node.columns] == [("id", "text", "personal"), ("n", "int", None)]


def test_meta_is_read_at_both_levels_and_config_wins():
    top = {"meta": {"scan_budget": "1 GB", "grain": "a, b"}}
    node = first(model("m", fields=top, meta={"Scan-Budget": "2 GB", "audit_columns": ["loaded_at"]}))
    assert (node.budgets.scan_budget, node.grain, node.audit_columns) == (2 * 10**9, ("a", "b"), ("loaded_at",))


def test_a_source_table_inherits_its_sources_meta():
    node = first(source("s", fields={"source_meta": {"pin_schema": "yes"}}, meta={"extra_columns": "Fail"}))
    assert (node.pin_schema, node.extra_columns) == (True, ExtraColumns.FAIL)


@pytest.mark.parametrize(
    ("meta", "words"),
    [
        ({"scan_budget": "1,500 GB"}, "1,500 GB"),
        ({"scan_budget": True}, "`scan_budget`"),
        ({"grain": 5}, "`grain`"),
        ({"partition_by": {"column": "dt"}}, "`field`"),
    ],
)
def test_an_unreadable_value_is_a_mistake(meta, words):
    (mistake,) = first(model("m", meta=meta)).mistakes
    assert words in mistake.message
    assert not mistake.near_miss


@pytest.mark.parametrize(
    ("key", "fix"),
    [
        ("scan_buget", "`scan_budget`"),
        ("scanBudget", "`scan_budget`"),
        ("onwer", "`owner`"),
        ("waivers", "`waive`"),
        ("partitioned_by", "`partition_by`"),
        ("pin_schema", "source"),
    ],
)
def test_near_misses(key, fix):
    (mistake,) = first(model("m", meta={key: "x"})).mistakes
    assert mistake.near_miss
    assert fix in mistake.help


def test_other_tools_keys_are_no_mistakes():
    keys = ["maturity", "label", "contact", "owners", "owner_email", "domain", "group", "budget", "contains_pii"]
    node = first(model("m", meta={**dict.fromkeys(keys, "x"), "grain": "one row per order"}))
    assert (node.mistakes, node.grain) == ((), ())


@pytest.mark.parametrize(
    "until", ["2099-01-31", "2099-01-31T00:00:00", "2099/1/31", 20990131, "31 Jan 2099", "January 31, 2099"]
)
def test_a_waivers_date(until):
    node = first(model("m", meta={"waive": [{**WAIVER, "until": until}]}))
    assert node.waivers == (Waiver("rerun/no-key", "Append only", "growth", date(2099, 1, 31)),)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"reason": None}, "reason"),
        ({"reason": "  "}, "reason"),
        ({"owner": ""}, "owner"),
        ({"until": None}, "until"),
        ({"until": "01/02/2099"}, "ambiguous"),
        ({"until": "forever"}, "forever"),
        ({"colum": "id"}, "`column`"),
    ],
)
def test_a_bad_waiver_waives_nothing_and_spares_the_others(change, words):
    node = first(model("m", meta={"waive": [{**WAIVER, **change}, {**WAIVER, "rule": "pii", "ticket": "T-1"}]}))
    assert [waiver.rule for waiver in node.waivers] == ["pii"]
    (mistake,) = node.mistakes
    assert words in mistake.message


def test_a_waiver_on_a_column_covers_that_column():
    assert [waiver.column for waiver in described(column(waive=WAIVER)).waivers] == ["c"]


@pytest.mark.parametrize(
    ("owner", "name"),
    [("finance", "finance"), ("@finance", "@finance"), ({"slack": "#f", "name": "F"}, "F"), (["a", "b"], "a, b")],
)
def test_owners(owner, name):
    assert first(model("m", meta={"owner": owner})).owner == name


@pytest.mark.parametrize(
    ("nodes", "why"),
    [
        ([model("m", access="public")], "is public"),
        ([model("m", folder="Marts/finance")], "is a mart"),
        ([model("m"), exposure("board", "m")], "feeds the exposure board"),
        ([model("m"), model("n", "select * from $m"), exposure("board", "n")], None),
        ([model("marts", folder="smarts")], None),
        ([model("m", folder="marts", materialized="ephemeral")], None),
        ([snapshot("m", "select 1"), exposure("board", "m")], "feeds the exposure board"),
    ],
)
def test_published(nodes, why):
    assert first(*nodes).published == why


@pytest.mark.parametrize(
    ("folder", "layer"), [("STAGING/crm", 0), ("marts/intermediate", 1), ("marts", 2), ("x", None)]
)
def test_the_innermost_folder_gives_the_layer(folder, layer):
    assert first(model("m", folder=folder)).layer == layer


@pytest.mark.parametrize(
    ("adapter", "config", "keys"),
    [
        ("bigquery", {"partition_by": {"field": "ts", "granularity": "MONTH"}}, [("ts", "month")]),
        ("bigquery", {"partition_by": {"field": "n", "data_type": "int64"}}, [("n", "range")]),
        (
            "bigquery",
            {"partition_by": {"field": "t", "time_ingestion_partitioning": True}},
            [("_PARTITIONTIME", "day")],
        ),
        ("bigquery", {"partition_by": {"field": "ts"}, "materialized": "view"}, []),
        ("bigquery", {"cluster_by": ["a"]}, []),
        ("postgres", {"partition_by": {"field": "ts"}}, []),
        ("postgres", {"meta": {"partition_by": "ts"}}, [("ts", None)]),
        ("databricks", {"partition_by": "a, `b c`"}, [("a", None), ("b c", None)]),
        ("spark", {"partition_by": ["days(ts)", "bucket(16, id)"]}, [("ts", "day"), ("id", "bucket")]),
        ("athena", {"partitioned_by": ["day(ts)", "bucket(id, 16)"]}, [("ts", "day"), ("id", "bucket")]),
        ("trino", {"properties": {"partitioning": "ARRAY['d', 'bucket(id, 16)']"}}, [("d", None), ("id", "bucket")]),
        ("trino", {"properties": {"partitioning": "ARRAY[]"}}, []),
        ("spark", {"partition_by": "a", "meta": {"partition_by": "b"}}, [("a", None)]),
    ],
)
def test_partitioning(adapter, config, keys):
    node = first(model("m", **config), adapter=adapter)
    assert (node.partition_by, node.mistakes) == (tuple(PartitionKey(*key) for key in keys), ())


def test_partitioning_that_cannot_be_read_is_not_taken_for_none():
    (mistake,) = first(model("m", partition_by="a + b"), adapter="spark").mistakes
    assert "`partition_by`" in mistake.message


def test_an_external_sources_partitions():
    node = first(source("s", fields={"external": {"partitions": [{"name": "dt", "data_type": "date"}, "region"]}}))
    assert node.partition_by == (PartitionKey("dt"), PartitionKey("region"))


@pytest.mark.parametrize(("adapter", "required"), [("bigquery", True), ("spark", False)])
def test_require_partition_filter(adapter, required):
    node = first(model("m", partition_by={"field": "d"}, require_partition_filter=True), adapter=adapter)
    assert node.requires_partition_filter is required
