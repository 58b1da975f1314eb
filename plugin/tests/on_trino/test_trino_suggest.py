import pytest

from workspace import Workspace

pytestmark = pytest.mark.trino

# Iceberg stores several of these as wider types than the query's.
QUERY = """
select 1 as id, 'abc' as "order", 12.345 as amount, timestamp '2026-01-01 10:00:00.123' as seen_at,
    timestamp '2026-01-01 10:00:00 UTC' as zoned, array[1, 2] as items, cast(row(1) as row(a bigint)) as pair
"""


def test_drafted_contracts_build_and_change_no_table(trino, tmp_path):
    kinds = ("table", "view", "incremental")
    files = {f"models/marts/a_{kind}.sql": f"{{{{ config(materialized='{kind}') }}}}{QUERY}" for kind in kinds}
    space = Workspace.tiny(tmp_path / "tiny", {**files, "profiles.yml": trino.profiles("tiny")}, policy="")

    def tables():
        return [(trino.query(f"describe a_{kind}"), trino.query(f"select distinct * from a_{kind}")) for kind in kinds]

    assert space.dbt("build").success
    assert space.dbt("docs", "generate").success
    before = tables()
    report = space.report("suggest", "--kinds", "contracts", "--write")
    assert report["left"] == []
    assert len(report["drafted"]) == 3
    built = space.dbt("build")
    assert built.success, built.log
    assert tables() == before
