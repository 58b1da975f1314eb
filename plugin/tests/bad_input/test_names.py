"""Names with spaces, quotes, reserved words and other scripts, in every statement that weir writes.

dbt itself cannot take a double quote in a name, nor an apostrophe in a schema's or a table's.
"""

import shutil

import pytest

from cluster import own_schema
from releasing import build, weir
from workspace import ROOT, Workspace

COLUMNS = '''"order", "sold on", "金額", "buyer's note", "loaded at"'''
SOURCE = f"""
create schema "SCHEMA raw";
create table "SCHEMA raw"."from" ({COLUMNS.replace(",", " {},")} {{}});
insert into "SCHEMA raw"."from" values ROWS
""".format("integer", "date", "integer", "varchar", "timestamp")
ROWS = ", ".join(
    f"({n}, date '2026-01-0{n}', {n}0, 'n{n}@example.com', timestamp '2026-01-0{n} 09:00:00')" for n in range(1, 5)
)
WINDOWED = f"""
{{% set window = weir_window('"sold on"', lookback_days=9) %}}
select {COLUMNS} from {{{{ ref('stg') }}}}
where "sold on" >= {{{{ window.start }}}} and "sold on" < {{{{ window.end }}}}
"""
MODELS = {
    "stg": f"select {COLUMNS} from {{{{ source('raw', 'sales') }}}}",
    "merged": WINDOWED,
    "replaced": WINDOWED,
    "whole": "select * from {{ ref('stg') }}",
    "joined": """{{ weir_point_in_time_join(
        '(select "order", "loaded at" as "as of" from ' ~ ref('stg') ~ ')', ref('stg'), keys=['"order"'],
        as_of='"as of"', happened_at='"sold on"', known_at='"loaded at"', columns=['"金額"'], prefix='was_') }}""",
}
PROPERTIES = """\
sources:
  - name: raw
    schema: "{{ target.schema }} raw"
    tables:
      - name: sales
        identifier: from
        config: {loaded_at_field: '"loaded at"', meta: {erasure: pseudonymise}}
        columns: [{name: order, quote: true, config: {meta: {subject: buyer}}}]
models:
  - name: stg
    config: {alias: select, schema: Données été}
    data_tests:
      - weir_unique_grain: {name: grain, arguments: {columns: ['"order"', '"sold on"']}}
      - weir_row_count: {name: counted, arguments: {min_rows: 1}}
      - weir_no_future_features:
          {name: past, arguments: {as_of: '"loaded at"', times: ['"sold on"'], features: ['"金額"']}}
      - weir_stream:
          name: streamed
          arguments: {partition_column: '"金額"', offset_column: '"order"', event_time: '"loaded at"',
                      loaded_at: '"loaded at"', max_lag_seconds: 60}
    columns:
      - name: 金額
        quote: true
        data_tests:
          - weir_range: {name: ranged, arguments: {min_value: 0}}
          - weir_skew: {name: spread}
          - weir_totals_reconcile:
              {name: reconciled, arguments: {to: ref('stg'), field: '"金額"', group_by: ['"sold on"']}}
          - weir_drift: {name: steady, arguments: {to: ref('stg')}}
          - weir_serving_skew: {name: served, arguments: {to: ref('stg'), keys: ['"order"']}}
          - weir_fairness:
              {name: fair, arguments: {slice_by: ['"sold on"'], min_slice_rows: 1, threshold: 25, min_ratio: 0}}
          - weir_no_overlap: {name: apart, arguments: {to: ref('stg'), field: '"order"'}}
          - weir_one_variant: {name: one_each, arguments: {unit: '"order"'}}
      - name: order
        quote: true
        data_tests:
          - weir_sample_ratio: {name: even, arguments: {unit: '"金額"', expected: {1: .25, 2: .25, 3: .25, 4: .25}}}
      - name: loaded at
        quote: true
        data_tests:
          - weir_retention: {name: kept, arguments: {retention: 100 years}}
          - weir_exposed_first: {name: exposed, arguments: {unit: '"order"', to: ref('stg'), field: '"sold on"'}}
  - name: merged
    config:
      alias: Sales 売上
      unique_key: ['"order"', '"sold on"']
      incremental_strategy: merge
      <<: &incremental
        schema: Données été
        materialized: incremental
        event_time: '"sold on"'
        properties: {partitioning: "ARRAY['\\"sold on\\"']"}
        meta: {keep_releases: 3, grain: [order], signal_scan: table}
    columns: [{name: 金額, quote: true, data_tests: [{not_null: {name: merged_has_one}}]}]
  - name: replaced
    config: {alias: group, unique_key: '"order"', incremental_strategy: delete+insert, <<: *incremental}
    columns: [{name: 金額, quote: true, data_tests: [{not_null: {name: replaced_has_one}}]}]
  - name: whole
    config: {alias: a table.b, schema: Données été, materialized: table, meta: {keep_releases: 3}}
    columns: [{name: 金額, quote: true, data_tests: [{not_null: {name: whole_has_one}}]}]
"""
ALIASES = {"merged": "Sales 売上", "replaced": "group", "whole": "a table.b"}
POLICY = """\
enforce: everywhere
unverified: stop
rules: {partition: off}
gate: {select: [merged, replaced, whole], stage: %s}
"""
FIRST = {1: 10, 2: 20, 3: 30, 4: 40}


class Shop:
    def __init__(self, root, trino=None):
        files = {f"models/{name}.sql": sql for name, sql in MODELS.items()} | {"models/shop.yml": PROPERTIES}
        if trino:
            files["profiles.yml"] = trino.profiles("tiny")
        self.space = Workspace.tiny(root, files, POLICY % "auto")
        shutil.copytree(ROOT / "tests" / "generic", root / "tests" / "generic")
        self.query, self.schema = (trino.query, trino.schema) if trino else (self.space.query, "main")
        for statement in SOURCE.replace("SCHEMA", self.schema).replace("ROWS", ROWS).split(";"):
            self.query(statement)
        build(self.space)

    def set_amount(self, order, amount):
        self.query(f'update "{self.schema} raw"."from" set "金額" = {amount} where "order" = {order}')

    def amounts(self, model):
        return dict(self.query(f'select "order", "金額" from "{self.schema}_Données été"."{ALIASES[model]}"'))

    def weir(self, *args, code=0):
        done = weir(self.space, *args, "--format", "json")
        assert done.code == code, done.out + done.err
        return done.json


@pytest.fixture(
    scope="module",
    params=[pytest.param("duckdb", marks=pytest.mark.slow), pytest.param("trino", marks=pytest.mark.trino)],
)
def shop(request, tmp_path_factory):
    root = tmp_path_factory.mktemp("names") / "the shop's été"
    if request.param == "duckdb":
        yield Shop(root)
    else:
        with own_schema() as trino:
            yield Shop(root, trino)


def test_the_build_is_approved_and_lineage_is_whole(shop):
    assert shop.weir("audit")["decision"] == "approved"
    lineage = shop.weir("lineage")
    assert lineage["coverage"] == 1
    assert {"node": "source.tiny.raw.sales", "column": "金額"} in next(
        row["origins"] for row in lineage["columns"] if row["column"] == "was_金額"
    )


def test_signals_are_measured(shop):
    signals = {model["node"]: model["signals"] for model in shop.weir("status")["models"]}
    assert "2026-01-04" in str(signals["model.tiny.merged"]), signals


def test_the_scan_reads_each_column(shop):
    report = shop.weir("pii", "--scan", "--select", "source:raw", "whole", code=1)
    assert [table["error"] for table in report["tables"] if table["error"]] == []
    assert {find["column"] for find in report["finds"]} == {"buyer's note"}


def test_replay_finds_the_keys(shop):
    assert shop.weir("replay", "--deliveries", "2", "--duplicates", "--select", "merged", code=1)["findings"]
    assert shop.weir("replay", "--deliveries", "2")["checks"] == {"replay": "pass"}


@pytest.mark.parametrize("stage", ["auto", "always"])
def test_the_gate_rejects_publishes_and_rolls_back(shop, stage):
    if stage == "always" and shop.schema != "main":
        pytest.skip("Trino always stages")
    shop.space.write({"weir.yml": POLICY % stage})
    shop.set_amount(2, "null")
    run = shop.space.dbt("run", "--select", *ALIASES)
    for model in ALIASES:
        assert f"{model}_has_one" in run.messages[model]
        assert shop.amounts(model) == FIRST
    assert "金額" in str(shop.weir("rejected", "merged")["rejected_rows"])

    shop.set_amount(2, 21)
    build(shop.space, "--select", *ALIASES)
    shop.set_amount(2, 20)
    for model in ALIASES:
        assert shop.amounts(model) == FIRST | {2: 21}
        shop.weir("rollback", model, "--to", "1")
        assert shop.amounts(model) == FIRST


def test_a_backfill_replaces_its_day(shop):
    shop.space.write({"weir.yml": POLICY % "auto"})
    shop.set_amount(2, 22)
    shop.set_amount(3, 33)
    shop.weir("backfill", "--select", "merged", "replaced", "--start", "2026-01-02", "--end", "2026-01-03", "--restate")
    assert shop.amounts("merged") == shop.amounts("replaced") == FIRST | {2: 22}


def test_two_targets_are_compared(shop):
    text = (shop.space.root / "profiles.yml").read_text()
    if shop.schema == "main":
        text, first = text + "    twin: {type: duckdb, path: warehouse.duckdb}\n", "dev"
    else:
        text, first = text.replace("    trino:\n", "    trino: &trino\n") + "    twin: *trino\n", "trino"
    shop.space.write({"profiles.yml": text})
    assert shop.weir("compare", first, "twin", "--select", *ALIASES)["decision"] == "approved"


def test_an_erasure_reaches_each_table(shop):
    assert shop.weir("erase", "--subject", "buyer", "--id", "4", "--apply")["decision"] == "approved"
    for model in ALIASES:
        assert [amount for order, amount in shop.amounts(model).items() if order < 0 or order == 4] == [40]
        assert 4 not in shop.amounts(model)
