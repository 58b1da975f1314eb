"""The less usual ways by which an erased person could come back, or a namesake be taken for them."""

import shutil

import pytest

from dbt_weir.state.store import table_prefix
from erasing import contents, erase, holders, left
from releasing import build
from workspace import Workspace

pytestmark = pytest.mark.slow

POLICY = "enforce: everywhere\nrules: {rerun: off, pii: off, contract: off, lineage: off}\n"
PEOPLE = "{{ source('raw', 'people') }}"
TABLE = "{{ config(materialized='table') }}"
KEYED = "{name: %s, columns: [{name: id, config: {meta: {subject: member}}}]}"
SOURCES = """\
sources:
  - name: raw
    tables:
      - name: people
        config: {meta: {erasure: delete}}
        columns: [{name: id, config: &key {meta: {subject: member}}}, {name: email, config: {meta: {pii: email}}}]
"""
SETUP = """
create schema raw; create table raw.people (id varchar, email varchar);
insert into raw.people values ('aB3', 'zelda@example.com'), ('007', 'zelda7@example.com'), ('zz', 'two@example.com')
"""


def project(root, files, setup=""):
    space = Workspace.tiny(root, {"models/sources.yml": SOURCES, **files}, POLICY, f"{SETUP};{setup}")
    build(space)
    return space


def test_an_id_that_staging_changes_stays_erased_in_any_spelling_and_no_other_does(tmp_path):
    files = {
        "models/staged.sql": f"{TABLE} select upper(id) as id, email from {PEOPLE}",
        "models/models.yml": f"models: [{KEYED % 'staged'}]",
    }
    space = project(tmp_path, files)

    assert erase(space, "--id", "Ab3", "--apply").code == 2
    assert erase(space, "--id", "AB3", "--id", "007", "--apply").code == 0
    space.query("insert into raw.people values ('Ab3', 'zelda@example.com'), ('7', 'new@example.com')")
    build(space)

    assert space.query("select id from staged order by 1") == [("7",), ("ZZ",)]
    assert erase(space, "--apply").code == 0
    assert space.query("select id from raw.people order by 1") == [("7",), ("zz",)]


def test_where_a_model_merges_two_people_it_is_rebuilt_without_the_one(tmp_path):
    files = {
        "models/staged.sql": f"{TABLE} select try_cast(id as integer) as id, email from {PEOPLE}",
        "models/logged.sql": "{{ config(materialized='incremental') }} select * from {{ ref('staged') }}",
    }
    space = project(tmp_path, files, "insert into raw.people values ('7', 'seven@example.com')")

    assert erase(space, "--id", "007", "--apply").code == 2
    assert left(erase(space, "--id", "007", "--spelling", "exact", "--apply")).keys() == {"logged"}
    assert space.query("select email from staged where id = 7") == [("seven@example.com",)]
    assert left(erase(space, "--apply")).keys() == {"logged"}


MORE = """\
      - name: leads
      - name: visits
        config: {meta: {erasure: pseudonymise, external_location: visits.csv}}
        columns: [{name: id, config: *key}, {name: email, config: {meta: {pii: email}}}]
      - name: messages
        config: {meta: {erasure: delete}}
        columns: [{name: sender, config: *key}, {name: reader, config: *key}, {name: body, config: {meta: {pii: true}}}]
      - name: notes
        config: {meta: {erasure: shred, key_table: raw.keys}}
        columns: [{name: id, config: *key, data_tests: [unique]}, {name: author, config: *key}]
      - name: keys
        columns: [{name: id, config: *key, data_tests: [unique]}, {name: issuer, config: *key}]
"""
WAYS = {
    "models/sources.yml": SOURCES + MORE,
    "visits.csv": "id,email\nzz,two@example.com\n",
    "models/visited.sql": TABLE + "select visits.id, email from {{ source('raw', 'visits') }}",
    # Only this model says that the source has people's ids.
    "models/inlined.sql": "{{ config(materialized='ephemeral') }}"
    "select who as id, note from {{ source('raw', 'leads') }}",
    "models/models.yml": """\
        models:
          - name: inlined
            config: {meta: {erasure: pseudonymise}}
            columns: [{name: id, config: {meta: {subject: member}}}, {name: note, config: {meta: {pii: true}}}]
    """,
    "models/lead_notes.sql": TABLE + "select note from {{ ref('inlined') }}",
    "models/mail.sql": TABLE + "select * from {{ source('raw', 'messages') }}",
    "models/numbered.sql": f"{TABLE} select rowid as n, id, email from {PEOPLE}",
    "snapshots/history.sql": """\
        {% snapshot history %} {{ config(unique_key='id', strategy='check', check_cols='all') }}
        select * from {{ source('raw', 'people') }} {% endsnapshot %}
    """,
}
WAYS_SETUP = f"""
create table raw.leads (who varchar, note varchar); create table raw.messages (sender text, reader text, body text);
create table raw.notes as from (values ('aB3', 'zz'), ('zz', 'aB3')) t (id, author);
create table raw.keys as from (values ('aB3', 'zz'), ('zz', 'aB3')) t (id, issuer);
create schema main_weir; create table main_weir.{table_prefix("kept", "model.tiny.removed")}1 as from raw.people
"""
PYTHON = "def model(dbt, session):\n    dbt.config(materialized='table')\n    return dbt.source('raw', 'people')\n"


def test_no_kind_of_model_or_source_lets_them_back_and_weirs_own_copies_go(tmp_path):
    space = project(tmp_path / "project", WAYS, WAYS_SETUP)
    # As a killed replay leaves it, in a temporary folder that is not this command's.
    replay = tmp_path / "weir-work-killed"
    replay.mkdir()
    (replay / "claimed").touch()
    shutil.copy(space.root / "warehouse.duckdb", replay / "scratch.duckdb")
    (space.root / "warehouse.duckdb.weir_replay_0").symlink_to(replay)

    done = erase(space, "--id", "aB3", "--id", "007", "--apply")

    assert (done.code, left(done)) == (0, {}), done.err
    assert [path for path in tmp_path.rglob("*.duckdb*") if b"zelda" in path.read_bytes()] == []
    assert space.query("from raw.notes order by 1") == [("aB3", "zz"), ("zz", None)]
    assert space.query("from raw.keys") == [("zz", None)]

    space.write({"visits.csv": "id,email\naB3,zelda@example.com\n", "models/scripted.py": PYTHON})
    space.query("""
        insert into raw.people values ('aB3', 'zelda@example.com'); insert into raw.leads values ('aB3', 'Zelda');
        insert into raw.messages values ('zz', 'aB3', 'Dear Zelda'), ('zz', 'yy', 'Hello')
    """)
    run = space.dbt("build")

    assert run.success, run.log
    assert holders(contents(space), ["zelda"]) == {"raw.people", "raw.leads", "raw.messages", "'visits.csv'"}
    # The project does not say whose a message is, so none is lost.
    assert "owns_row" in run.log
    assert space.query("select sender, reader = 'aB3', body from mail order by 3") == [
        ("zz", False, "Hello"),
        ("zz", False, None),
    ]
    assert space.query("select id from scripted") == [("zz",)]
