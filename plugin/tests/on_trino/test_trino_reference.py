"""The reference warehouse, built twice on Trino with a delivery in between, and compared with DuckDB."""

from types import SimpleNamespace

import duckdb
import pytest

from dbt_weir.features.compare.fingerprints import read_fingerprint
from dbt_weir.project.model import Kind, Node
from dbt_weir.warehouses.registry import engine_for
from releasing import weir
from workspace import Workspace

pytestmark = pytest.mark.trino

# One more premium and one more claim, for the second build to merge.
DELIVERY = {
    "premiums": "PR900,POL001,2026-03-31,12.34,2026-03-31 12:00:00,2026-04-01 03:00:00\n",
    "claims": "CL900,POL002,2026-03-30,0.05,2026-03-31 12:00:00,2026-04-01 03:00:00\n",
}


@pytest.fixture(scope="module")
def built(trino, tmp_path_factory):
    space = Workspace.reference(tmp_path_factory.mktemp("reference"))
    space.write({"profiles.yml": trino.profiles()})
    runs = [space.dbt("build")]
    first_states = trino.commits("monthly_performance")
    for name, row in DELIVERY.items():
        seed = space.root / "seeds" / f"{name}.csv"
        seed.write_text(seed.read_text() + row)
    runs += [space.dbt("build", "--exclude-resource-type", "unit_test")]
    return SimpleNamespace(space=space, runs=runs, first_states=first_states)


def test_it_builds_twice_and_is_approved(built):
    for run in built.runs:
        assert run.success, run.log
        assert run.summary.startswith("weir: approved"), run.summary
        assert "published: " in run.summary
    assert "MERGE" in built.runs[1].messages["fct_premiums"]


@pytest.mark.parametrize("table", ["fct_premiums", "fct_claims", "monthly_performance", "int_delivery_log"])
def test_an_incremental_model_is_a_partitioned_iceberg_table(built, trino, table):
    assert "partitioning = ARRAY[" in trino.query(f"show create table {table}")[0][0]


def test_a_month_is_replaced_in_one_step(built, trino):
    assert trino.commits("monthly_performance")[:-1] == built.first_states


def test_the_other_two_entry_points_approve_with_trinos_estimates(built):
    assert built.space.report("audit")["decision"] == "approved"
    run = built.space.check(select="fct_premiums")
    assert run.success, run.log
    [cost] = built.space.report("cost", "--select", "fct_premiums")["models"]
    assert cost["method"] == "trino plan and iceberg file statistics"
    assert 0 < cost["bytes"] < cost["budget_bytes"]


def test_a_model_over_its_budget_is_stopped(built, trino, tmp_path):
    space = built.space.copy(tmp_path / "copy")
    space.edit("models/marts/fct_claims.yml", "scan_budget: 100 MB", "scan_budget: 1 kB")
    seen = trino.commits("fct_claims")

    run = space.dbt("run", "--select", "fct_claims")

    assert "cost/over-budget" in run.messages["fct_claims"]
    assert trino.commits("fct_claims") == seen


def test_it_means_the_same_as_on_duckdb_until_a_row_changes(built, trino):
    run = built.space.dbt("build", "--target", "duckdb")
    assert run.success, run.log

    same = weir(built.space, "compare", "duckdb", "trino", "--exclude", "monthly_performance_file", "--format", "json")

    assert same.json["decision"] == "approved", same.out
    assert len(same.json["relations"]) >= 19
    assert len(same.json["tests"]) >= 25

    trino.query("update dim_customers set email = 'changed@example.com' where customer_id = 'C001'")
    changed = weir(built.space, "compare", "duckdb", "trino", "--select", "dim_customers")

    assert changed.code == 1
    assert any("dim_customers" in line and "email" in line for line in changed.out.splitlines())
    assert "example.com" not in changed.out + changed.err


def test_both_engines_hash_each_type_alike(trino):
    columns = {
        "text": ["'é,''x'", "''", "null"],
        "small": ["cast(-3 as integer)", "0", "2147483647"],
        "money": ["cast(-0.05 as decimal(2, 2))", "cast(0 as decimal(2, 2))", "cast(0.5 as decimal(2, 2))"],
        "ratio": ["0.1e0 + 0.2e0", "-1.001953125e0", "cast('NaN' as double)"],
        "edge": ["0.5e0", "-0e0", "cast('-Infinity' as double)"],
        "single": ["cast(1e-30 as real)", "cast(3e38 as real)", "cast(1024 as real)"],
        "flag": ["true", "false", "null"],
        "day": ["date '0987-01-02'", "date '9999-12-31'", "null"],
        "moment": ["timestamp '2026-01-02 03:04:05.000006'", "timestamp '1960-01-02 03:04:05'", "null"],
        "instant": ["cast('2026-01-02 03:04:05+02:00' as timestamp with time zone)", "null", "null"],
        "raw": ["from_hex('00ff')", "from_hex('')", "null"],
    }
    rows = ", ".join(f"({', '.join(row)})" for row in zip(*columns.values(), strict=True))
    view = f"create view typed as select * from (values {rows}) as t({', '.join(columns)})"
    node = Node(id="model.tiny.typed", kind=Kind.MODEL, name="typed", relations=("typed",))
    trino.query(view.replace("view", "table"))
    with duckdb.connect() as database:
        database.execute(view)
        local = SimpleNamespace(query=lambda sql: database.execute(sql).fetchall())
        expected = read_fingerprint(local, engine_for("duckdb"), node)

    assert len(expected.column_hashes) == len(columns), expected.error
    assert read_fingerprint(trino, engine_for("trino"), node) == expected
