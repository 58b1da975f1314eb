"""Nothing that weir writes holds a personal value, an id or the erasure key, even with dbt's log at its fullest."""

import re
import sys

import pytest
from dbt.adapters.duckdb.connections import DuckDBConnectionManager
from dbt.cli.main import dbtRunner

from dbt_weir.cli.main import run as run_weir
from erasing import ID, MARKERS, MODELS, POLICY, SETUP, contents, holders
from workspace import Workspace

pytestmark = pytest.mark.slow

FILES = {
    **MODELS,
    # Its key is doubled, so the gate rejects it and keeps samples.
    "models/doubled.sql": """\
        {{ config(materialized='table', tags=['gated']) }}
        select members.* from {{ ref('members') }} as members, range(2)
    """,
    # Each run adds its rows again, which a replay reports by key.
    "models/repeats.sql": """\
        {{ config(materialized='incremental', meta={'grain': ['member_id', 'email']}) }} from {{ ref('members') }}
    """,
    "models/tests.yml": """\
        models:
          - name: doubled
            columns: [{name: member_id, data_tests: [unique]}, {name: email, data_tests: [unique]}]
    """,
}
# DuckDB quotes the key in the error that refuses the delete.
HELD = f"""
create or replace table main_raw.member_keys (member_id bigint primary key, secret_key varchar);
insert into main_raw.member_keys values ({ID}, 'key-qqmarker');
create table main_raw.lockers (holder bigint references main_raw.member_keys (member_id));
insert into main_raw.lockers values ({ID})
"""


def test_no_marker_is_in_any_log_report_cache_or_error(tmp_path, monkeypatch, capfd):
    space = Workspace.tiny(tmp_path, FILES, POLICY, SETUP.format(raw="main_raw") + ";" + HELD)
    said = {}
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DBT_LOG_LEVEL_FILE", "debug")
    monkeypatch.setenv("DO_NOT_TRACK", "1")

    def run(words):
        program, *args = words.split()
        monkeypatch.setattr(sys, "argv", words.split())
        if program == "dbt":
            dbtRunner().invoke(args)
            DuckDBConnectionManager.close_all_connections()
        else:
            run_weir(args)
        return said.setdefault(f"{len(said)} {program} {args[0]}", "".join(capfd.readouterr()))

    assert "doubled was not published" in run("dbt build")
    assert "[masked]" in run("weir rejected doubled")
    assert "replay/not-idempotent" in run("weir replay --select repeats --deliveries 2 --format json")
    assert "--id" in run(f"weir erase --subject member --id 1 {ID}")
    assert "Constraint Error" in run(f"weir erase --subject member --id {ID} --apply")
    space.query(f"insert into main_raw.members values ({ID}, 'zelda@qqmarker.example')")
    space.edit("models/members.sql", "ref('stg_members')", "source('raw', 'members')")
    assert "doubled was not published" in run("dbt build")
    # The gate is the last guard, for rows that come by another way than a source.
    space.query(f"insert into members values ({ID}, 'zelda@qqmarker.example')")
    assert "would bring back an erased member" in run("dbt run --select doubled")
    assert "email" in run("weir pii --format json")
    assert "decision" in run("weir audit --format json")

    written = {str(path.relative_to(tmp_path)): path for path in tmp_path.rglob("*") if path.is_file()}
    assert {"logs/dbt.log", "target/weir.json", "target/weir-cache.bin"} < written.keys()
    assert "erased_subjects" in written["logs/dbt.log"].read_text()
    files = {name: path.read_bytes() for name, path in written.items() if not name.startswith("warehouse.duckdb")}
    records = {name: rows for name, rows in contents(space).items() if "_weir." in name}
    [(_, key)] = records.pop("main_weir.erasure_key")
    everything = "\n".join(map(repr, [*said.items(), *files.items(), *records.items()]))
    assert holders({**said, **files, **records}, [*MARKERS, key]) == set()
    # The digits alone could be part of a time or a hash.
    assert not re.search(rf"(?<![0-9a-f.]){ID}(?![0-9a-f])", everything)
