"""Valid SQL that an erasure must not break, keys that take no pseudonym, and weir's less obvious copies."""

import pytest

from dbt_weir.state.store import table_prefix
from erasing import contents, erase, holders, left
from releasing import build, weir
from workspace import Workspace

pytestmark = pytest.mark.slow

POLICY = "enforce: everywhere\ngate: {select: [daily]}\nrules: {rerun: off, pii: off, contract: off, partition: off}\n"
PEOPLE = "{{ source('raw', 'people') }}"
TABLE = "{{ config(materialized='table') }}"
KEY = "subject: member"
FILES = {
    "models/sources.yml": """\
        sources:
          - name: raw
            tables:
              - name: people
                config: {event_time: seen_on, meta: {erasure: pseudonymise}}
                columns: &columns
                  - {name: id, config: {meta: {pii: false}}}
                  - {name: email, config: {meta: {pii: email}}}
              - {name: people_view, config: {meta: {erasure: pseudonymise}}, columns: *columns}
    """,
    "models/latest.sql": f"{TABLE} select * from {PEOPLE}"
    " qualify row_number() over (partition by id order by rowid desc) = 1",
    "models/numbered.sql": TABLE + "select 1 as rowid, id from {{ source('raw', 'people_view') }}",
    "models/emails.sql": "{{ config(materialized='incremental') }} select email from " + PEOPLE,
    "models/daily.sql": """\
        {{ config(materialized='incremental', incremental_strategy='delete+insert', unique_key='seen_on') }}
        {% set window = weir_window('seen_on', lookback_days=1) %}
        select id, email, seen_on from {{ source('raw', 'people') }}
        where seen_on >= {{ window.start }} and seen_on < {{ window.end }}
    """,
    "models/batches.sql": """\
        {{ config(materialized='incremental', incremental_strategy='microbatch', event_time='seen_on',
                  batch_size='day', begin='2026-01-01') }}
        select id, email, seen_on from {{ source('raw', 'people') }}
    """,
}
SETUP = """
create schema raw; create table raw.people (id uinteger, email varchar, seen_on date);
insert into raw.people values
    (70707, 'zelda@example.com', '2026-01-01'), (70707, 'zelda@example.com', null), (2, 'two', '2026-01-01');
create view raw.people_view as from raw.people
"""
DAY = ("--event-time-start", "2026-01-01", "--event-time-end", "2026-01-02")


def test_the_person_goes_and_stays_away_and_each_model_keeps_its_columns(tmp_path):
    space = Workspace.tiny(tmp_path, FILES, POLICY, SETUP)
    build(space, *DAY)
    # The row with no date was sampled while the project still called its id impersonal.
    assert "main_weir.rejected_rows" in holders(contents(space), ["70707"])
    space.edit("models/sources.yml", "pii: false", KEY)
    before = contents(space)

    assert erase(space, "--id", "70707", "--apply").code == 2
    assert contents(space) == before

    for table in ("raw.people", "latest", "numbered", "daily", "batches"):
        space.query(f"alter table {table} alter id type bigint")
    for name in before:
        if ".kept_" in name:
            space.query(f"alter table {name} alter id type bigint")
    # As a build leaves it that is killed before it can take a model back.
    space.query(f"create table main_weir.{table_prefix('stage', 'model.tiny.daily')}old as from daily")
    # And one that is killed halfway through that. No key finds the person here, and the copy has the only rows.
    saved = table_prefix("stage", "model.tiny.emails") + "old"
    space.query(f"create table main_weir.{saved} as from emails; delete from emails")
    done = erase(space, "--id", "70707", "--apply")

    assert (done.code, left(done).keys()) == (3, {f"emails ({saved})"}), done.err
    assert len(space.query(f"from main_weir.{saved}")) == 3
    space.query(f"drop table main_weir.{saved}")
    assert holders(contents(space), ["70707", "zelda"]) == set()

    space.query("insert into raw.people values (70707, 'zelda@example.com', '2026-01-01')")
    build(space, *DAY)
    filled = weir(space, "backfill", "--select", "daily", "--start", "2026-01-01", "--end", "2026-01-02", "--restate")

    assert filled.code == 0, filled.out + filled.err
    assert holders(contents(space), ["70707", "zelda"]) == {"raw.people", "raw.people_view"}
    assert [name for name, *_ in space.query("describe latest")] == ["id", "email", "seen_on"]
    assert space.query("select count(*) from daily") == space.query("select count(*) from batches") == [(3,)]


def test_a_schema_with_a_dotted_capital_is_erased_and_stays_erased(tmp_path):
    files = {
        "models/sources.yml": FILES["models/sources.yml"].replace("pii: false", KEY).replace("pseudonymise", "delete"),
        "models/daily.sql": f"{{{{ config(materialized='table', meta={{'keep_releases': 2}}) }}}} from {PEOPLE}",
        "models/flagged.sql": f"{TABLE} select {{{{ weir_is_erased('member', '70707') }}}} as is_erased",
    }
    space = Workspace.tiny(tmp_path, files, POLICY, SETUP)
    space.edit("profiles.yml", "type: duckdb", "type: duckdb, schema: İzmir")
    build(space)

    assert erase(space, "--id", "70707", "--apply").code == 0
    assert holders(contents(space), ["zelda"]) == set()

    space.query("insert into raw.people values (70707, 'zelda@example.com', '2026-01-02')")
    # dbt-duckdb does not find the tables of such a schema, so it cannot replace them.
    space.query('drop schema "İzmir" cascade')
    build(space)
    assert space.query('select id from "İzmir".daily') == [(2,)]
    assert space.query('from "İzmir".flagged') == [(True,)]
