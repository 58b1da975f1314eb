"""A club whose members can be erased, and a search of everything that a warehouse holds."""

import multiprocessing
import os
import re
import signal

import duckdb

from releasing import build, weir
from workspace import Workspace

# Member 70707 is the one to erase, and each of their values is found by one of these.
ID, OTHER = "70707", "80808"
MARKERS = ("zelda", "qqmarker")

SOURCES = """\
sources:
  - name: raw
    schema: "{{ target.schema }}_raw"
    tables:
      - name: members
        config: {meta: {erasure: delete}}
        columns:
          - &key {name: member_id, config: {meta: {subject: member}}}
          - {name: email, config: {meta: {pii: email}}}
      - name: fees
        config: {meta: {erasure: pseudonymise}}
        columns:
          - *key
          - {name: card_holder, config: {meta: {pii: name}}}
          - {name: phone, config: {meta: {pii: phone}}}
      - name: notes
        config: {meta: {erasure: shred, key_table: raw.member_keys}}
        columns: [*key, {name: sealed, config: {meta: {pii: true}}}]
      - name: member_keys
        columns: [*key]
"""
SETUP = """
create schema {raw};
create table {raw}.members (member_id integer, email varchar);
insert into {raw}.members values (70707, 'zelda@qqmarker.example'), (80808, 'other@example.com');
create table {raw}.fees
    (fee_id integer, member_id varchar, card_holder varchar not null, phone varchar, amount integer);
insert into {raw}.fees values
    (1, '70707', 'Zelda Qqmarker', '555-qqmarker', 10), (2, ' 70707', 'Zelda Qqmarker', null, 20),
    (3, '80808', 'Other Member', '555-0100', 40), (70707, null, 'Walk In', null, 80);
create table {raw}.notes (member_id bigint, sealed varchar);
insert into {raw}.notes values (70707, 'sealed-1'), (80808, 'sealed-2');
create table {raw}.member_keys (member_id bigint, secret_key varchar);
insert into {raw}.member_keys values (70707, 'key-qqmarker'), (80808, 'key-2')
"""
MODELS = {
    "models/sources.yml": SOURCES,
    "models/stg_members.sql": """\
        select member_id, email from {{ source('raw', 'members') }}
        where not {{ weir_is_erased('member', 'member_id') }}
    """,
    "models/members.sql": """\
        {{ config(materialized='table', meta={'keep_releases': 3}) }}
        select member_id, email from {{ ref('stg_members') }}
    """,
    "models/fees.sql": """\
        {{ config(materialized='incremental', unique_key='fee_id', incremental_strategy='merge') }}
        select
            fee_id,
            {{ weir_pseudonymised('member', 'cast(trim(member_id) as integer)', 'integer') }} as member_id,
            case when not {{ weir_is_erased('member', 'member_id') }} then phone end as phone,
            amount
        from {{ source('raw', 'fees') }}
    """,
}
POLICY = "enforce: everywhere\ngate: {select: [members, 'tag:gated']}\nrules: {rerun: off, pii: off, contract: off}\n"


def club(root, more, setup=""):
    policy = POLICY if any("gated" in text for text in more.values()) else POLICY.replace(", 'tag:gated'", "")
    space = Workspace.tiny(root, {**MODELS, **more}, policy, SETUP.format(raw="main_raw") + ";" + setup)
    build(space)
    return space


def erase(space, *flags, subject="member"):
    return weir(space, "erase", "--subject", subject, *flags, "--format", "json")


def killed_after(space, words):
    """Erase in a process that gets SIGKILL once it has run a statement with all of these words."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["dbt.cli.main", "dbt.adapters.duckdb", "dbt_weir.dbt_plugin.build"])
    process = context.Process(target=_die_after, args=(space, words))
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL


def _die_after(space, words):
    from dbt_weir.bridge.connection import OwnConnection

    unlogged = OwnConnection.unlogged

    def then_die(connection, sql):
        rows = unlogged(connection, sql)
        if all(word in sql for word in words):
            os.kill(os.getpid(), signal.SIGKILL)
        return rows

    OwnConnection.unlogged = then_die
    erase(space, "--id", ID, "--apply")


def left(done):
    return {step["name"]: step["left"] for step in done.json["steps"] if step["left"]}


def misreported(done, expected):
    """Return the places left whose kind, or whose mention of a name or flag, is not the expected pair."""
    steps = {step["name"]: step for step in done.json["steps"] if step["left"]}
    assert steps.keys() == expected.keys()
    return [
        steps[name]
        for name, (kind, mention) in expected.items()
        if steps[name]["kind"] != kind or mention not in f"{steps[name]['left']} {steps[name]['help']}"
    ]


def contents(space):
    """The rows of every table, view and Parquet or CSV file, by name."""
    with duckdb.connect(space.root / "warehouse.duckdb") as database:
        database.execute(f"set file_search_path = '{space.root}'")
        names = database.execute("select table_schema || '.' || table_name from information_schema.tables").fetchall()
        files = [f"'{path.name}'" for path in space.root.iterdir() if path.suffix in (".parquet", ".csv")]
        everything = [*(name for (name,) in names), *files]
        return {name: database.execute(f"select * from {name} order by all").fetchall() for name in everything}


def trino_contents(trino):
    listing = "select table_schema || '.' || table_name from information_schema.tables"
    listing += f" where table_schema in {tuple(trino.schemas(trino.schema))}"
    rows = {name: sorted(trino.query(f"select * from {name}"), key=repr) for (name,) in trino.query(listing)}
    return {name.replace(trino.schema, "main"): found for name, found in rows.items()}


def holders(rows_by_name, values):
    """An id such as `C002` is looked for as a whole word, or a random hash would now and then contain it."""
    patterns = [rf"\b{value}\b" if re.fullmatch("(?i)[0-9a-f]+", value) else re.escape(value) for value in values]
    wanted = re.compile("|".join(patterns), re.IGNORECASE)
    return {name for name, rows in rows_by_name.items() if wanted.search(repr(rows))}
