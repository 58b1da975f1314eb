"""What `weir suggest` writes, built by real dbt on DuckDB with enforcement on."""

import pytest

from workspace import Workspace

SETUP = """
create schema raw;
create table raw.people as select range::int as id, 'p' || range || '@example.com' as "Email",
    (range / 8)::decimal(12, 3) as balance, timestamp '2026-01-01' + to_days(range::int) as seen_at from range(5);
"""
PEOPLE = "{{ source('raw', 'people') }}"
TABLE = "{{ config(materialized='table') }} "
FILES = {
    "models/schema.yml": """
        sources:
          - name: raw
            tables: [{name: people}]
        models:
          - name: shuffled
            meta: {owner: finance}
            columns:
              # Money.
              - {name: balance, data_tests: [not_null]}
              - name: id
    """,
    "models/marts/shuffled.sql": f"{TABLE} select id, seen_at, balance from {PEOPLE}",
    "models/marts/starred.sql": f"select * from {PEOPLE}",
    "models/marts/recased.sql": f"{TABLE} select ID, email from {PEOPLE}",
    "models/marts/counted.sql": f"{TABLE} select count(*) as n from {PEOPLE}",
    "models/marts/odd_names.sql": f'{TABLE} select 1 as "order", 2::bigint as "two words", true as "Größe", 3 as no',
    "models/marts/nested.sql": f"{TABLE} select {{'Inner': id}} as s, [id] as l, balance * 1.5 as m from {PEOPLE}",
    "models/marts/growing.sql": f"""
        {{{{ config(materialized='incremental', unique_key='id') }}}}
        select id, balance, seen_at from {PEOPLE}
        {{% if is_incremental() %}} where seen_at >= (select max(seen_at) from {{{{ this }}}}) {{% endif %}}
    """,
}

pytestmark = pytest.mark.slow


def contents(space, names):
    return {n: (space.query(f"describe {n}"), space.query(f"from {n} order by all")) for n in names}


def drafted(report, kind):
    return {row["node"].rpartition(".")[2] for row in report["drafted"] if row["kind"] == kind}


def test_the_drafts_build_and_change_no_table(tmp_path):
    space = Workspace.tiny(tmp_path / "tiny", FILES, setup=SETUP)
    assert space.dbt("build").success
    assert space.check().success
    names = {name for name, node in space.nodes().items() if node.published}
    before = contents(space, names)

    first = space.report("suggest", "--write")
    assert drafted(first, "contracts") == names - {"nested"}, first["left"]
    assert drafted(first, "pii") == {"people", "starred", "recased"}
    assert drafted(first, "budgets") == names - {"starred"}
    assert space.dbt("compile").success
    assert space.report("suggest")["diff"] == ""

    generated = space.dbt("docs", "generate")
    assert generated.success, generated.log
    second = space.report("suggest", "--write")
    assert (drafted(second, "contracts"), second["left"]) == ({"nested"}, [])

    built = space.dbt("build")
    assert built.success, built.log
    assert contents(space, names) == before
    assert space.check().success
    audit = space.report("audit", "--checks", "contract", "pii", "cost")
    assert (audit["decision"], {f["rule"] for f in audit["findings"]}) == ("approved", {"pii/no-erasure"})
    last = space.report("suggest")
    assert (last["drafted"], last["left"], last["diff"]) == ([], [], "")
