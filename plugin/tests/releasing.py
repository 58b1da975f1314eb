"""A small shop with releases, and `weir` run on it with no new interpreter to wait for."""

import io
import json
import multiprocessing
import os
import re
import signal
import subprocess
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass

import pytest

from gated import histories
from workspace import Workspace

SALES = """\
{{ config(materialized='incremental', incremental_strategy='merge', unique_key='id') }}
{% set window = weir_window('sold_on', lookback_days=1) %}
select id, sold_on, amount from {{ ref('stg_sales') }}
where sold_on >= {{ window.start }} and sold_on < {{ window.end }}
"""
BATCHES = """\
{{ config(materialized='incremental', incremental_strategy='microbatch', event_time='sold_on', batch_size='day',
          begin='2026-01-01') }}
select id, sold_on, amount from {{ ref('stg_sales') }}
"""
STAGING = "{{ config(event_time='sold_on') }} select id, sold_on, amount from {{ source('raw', 'sales') }}"
_PROPERTIES = """\
sources: [{name: raw, schema: raw, tables: [{name: sales}]}]
models:
  - name: sales
    config: {meta: {keep_releases: 3}}
    columns: [{name: amount, data_tests: [{not_null: {name: has_amount}}]}]
"""
_POLICY = "enforce: everywhere\ngate: {select: [sales, 'tag:gated']}\nrules: {rerun: off}\n"
# One sale on each of 1 to 5 January, with the day as its id and ten times that as its amount.
_SOURCE = """
create schema raw;
create table raw.sales as select i::int as id, date '2025-12-31' + i::int as sold_on, i::int * 10 as amount
from range(1, 6) t(i)
"""
FIRST = {1: 10, 2: 20, 3: 30, 4: 40, 5: 50}
FIVE_DAYS = ("--event-time-start", "2026-01-01", "--event-time-end", "2026-01-06")


@dataclass(frozen=True)
class Done:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out)


def shop(root, sales=SALES, more=None, flags=()):
    """Built once. Other models are gated if they have the tag `gated`."""
    files = {"models/sales.sql": sales, "models/stg_sales.sql": STAGING, "models/shop.yml": _PROPERTIES}
    policy = _POLICY if more else _POLICY.replace(", 'tag:gated'", "")
    space = Workspace.tiny(root, {**files, **(more or {})}, policy, _SOURCE)
    build(space, *flags)
    return space


def build(space, *flags):
    run = space.dbt("build", *flags)
    assert run.success, run.log


def amounts(space, table="sales"):
    rows = space.query(f"select id, amount from {table}")
    assert len(rows) == len(dict(rows)), rows
    return dict(rows)


def commit(space):
    """Commit the project's code, and return the commit."""
    git = ["git", "-C", space.root, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    paths = ["models", "macros", "dbt_project.yml"]
    for words in (["init", "-q"], ["add", *paths], ["commit", "-qm", "Change the shop", "--no-gpg-sign"]):
        subprocess.run([*git, *words], check=True, capture_output=True)
    return subprocess.run([*git, "rev-parse", "HEAD"], check=True, capture_output=True, text=True).stdout.strip()


def weir(space, *args):
    from dbt_weir.cli.main import run

    out, err = io.TextIOWrapper(io.BytesIO(), write_through=True), io.StringIO()
    with pytest.MonkeyPatch.context() as patch, redirect_stdout(out), redirect_stderr(err):
        patch.chdir(space.root)
        patch.setenv("DO_NOT_TRACK", "1")
        code = run(args)
    return Done(code, out.buffer.getvalue().decode(), err.getvalue())


def attempts(space, model="sales"):
    return histories(space, [model])[model]


def killed(space, args, patterns):
    """Run weir in a process that gets SIGKILL once it has run statements that match these patterns, in this order."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["dbt.cli.main", "dbt.adapters.duckdb", "dbt_weir.dbt_plugin.build"])
    process = context.Process(target=_run_until, args=(space, args, list(patterns)))
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL, f"it never ran {patterns}"


def _run_until(space, args, patterns):
    from dbt.adapters.duckdb.connections import DuckDBConnectionManager

    add_query = DuckDBConnectionManager.add_query

    def then_die(manager, sql, *rest, **named):
        result = add_query(manager, sql, *rest, **named)
        if re.search(patterns[0], sql, re.IGNORECASE | re.DOTALL):
            patterns.pop(0)
        if not patterns:
            os.kill(os.getpid(), signal.SIGKILL)
        return result

    DuckDBConnectionManager.add_query = then_die
    weir(space, *args)
