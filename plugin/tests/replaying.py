"""Runs `weir replay` in this process, and opens a scratch area with no dbt."""

import json
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import sha256
from io import BytesIO, StringIO, TextIOWrapper

import duckdb
import pytest

from dbt_weir.cli.main import run
from dbt_weir.features.replay.scratch import scratch_area
from dbt_weir.warehouses.connection import QueryError
from dbt_weir.warehouses.registry import engine_for

# Each order is loaded on its day, but for every seventh, which is four days late.
ORDERS = """
create schema raw;
create table raw.orders as
select
    i::integer as order_id,
    'c' || i || '@example.com' as email,
    date '2026-01-01' + (i // 10)::integer as ordered_on,
    i / 7 as amount,
    ordered_on + to_hours(9) + to_days(if(i % 7 = 0 and i < 50, 4, 0)) as loaded_at
from range(90) t (i);
"""


@dataclass(frozen=True)
class Replayed:
    code: int
    stdout: str
    stderr: str
    # What is left in the temporary folder.
    leftovers: list

    @property
    def report(self):
        assert self.stdout, self.stderr
        return json.loads(self.stdout)

    def findings(self, model):
        found = [finding for finding in self.report["findings"] if finding["node"].endswith(f".{model}")]
        return {finding["rule"].removeprefix("replay/"): finding for finding in found}


def replay(space, *args, form="json"):
    stdout, stderr = TextIOWrapper(BytesIO(), write_through=True), StringIO()
    temporary = space.root.with_name("temporary")
    temporary.mkdir(exist_ok=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DO_NOT_TRACK", "1")
        patch.setattr(tempfile, "tempdir", str(temporary))
        patch.setattr("sys.stdout", stdout)
        patch.setattr("sys.stderr", stderr)
        code = run(["replay", "--project-dir", str(space.root), "--format", form, *args])
    return Replayed(code, stdout.buffer.getvalue().decode(), stderr.getvalue(), list(temporary.iterdir()))


def text_of(finding):
    return f"{finding['message']} {finding['help']}"


def digests(root):
    # The one thing that a replay keeps is its result.
    files = (path for path in root.rglob("*") if path.is_file() and "weir-results.json" not in path.name)
    return {path: sha256(path.read_bytes()).hexdigest() for path in files}


class PlainSession:
    def __init__(self, connection):
        self.connection = connection

    def query(self, sql):
        try:
            return self.connection.execute(sql).fetchall()
        except duckdb.Error as error:
            raise QueryError(str(error)) from None

    execute = query


@contextmanager
def plain_scratch(folder, database=":memory:"):
    with (
        duckdb.connect(database) as connection,
        scratch_area(PlainSession(connection), engine_for("duckdb"), "main", folder) as scratch,
    ):
        yield scratch
