"""Random queries, with DuckDB as the oracle for names, types, NULLs and which columns matter."""

import random
from collections import Counter

import duckdb
import pytest
from msgspec.structs import replace

from column_cases import dialect_of
from dbt_weir.sql import projections, repairs, results, types, values
from dbt_weir.sql.query import analyse
from dbt_weir.sql.scope import Scope
from dbt_weir.sql.shapes import Table
from dbt_weir.sql.type_names import read_type
from random_queries import TABLES, Generator

DUCKDB = dialect_of("duckdb")
SEEDS = range(150)
INPUTS = [
    Table(name, name, (name,), tuple(columns), tuple(read_type(kind, DUCKDB) for kind in columns.values()))
    for name, columns in TABLES.items()
]
COLUMNS = [(table, column) for table, columns in TABLES.items() for column in columns]


@pytest.fixture(scope="module")
def engine():
    """Each table has a schema of changed copies: `one_ta_k.ta` differs from `main.ta` in the column k alone."""
    pick = random.Random(0).choice

    def cell(kind):
        return pick(("'a'", "'b'", "'ab'", "'2'", "null") if kind == "text" else ("1", "2", "3", "1", "null"))

    with duckdb.connect(config={"threads": 1}) as connection:

        def create(name, columns, rows):
            connection.execute(f"create table {name} ({', '.join(map(' '.join, columns.items()))})")
            connection.execute(f"insert into {name} values " + ", ".join(f"({', '.join(r.values())})" for r in rows))

        for table, columns in TABLES.items():
            rows = [{column: cell(kind) for column, kind in columns.items()} for _ in range(6)]
            create(table, columns, rows)
            for column, kind in columns.items():
                connection.execute(f"create schema one_{table}_{column}")
                create(f"one_{table}_{column}.{table}", columns, [row | {column: cell(kind)} for row in rows])
        yield connection


def _run(engine, sql, search_path="main"):
    engine.execute(f"set search_path = '{search_path}'")
    rows = engine.execute(sql).fetchall()
    return [Counter(row[index] for row in rows) for index in range(len(engine.description))]


def faults(seed, engine):
    sql, _ = Generator(seed).query(1 + seed % 3)
    shape = analyse(sql, DUCKDB, INPUTS).shape
    if shape.rests or any(value.gap for value in shape.values):
        yield "gap", sql
        return
    before = _run(engine, sql)
    if list(shape.names) != [name for name, *_ in engine.description]:
        yield "name", sql
        return
    for value, (name, kind, *_), cells in zip(shape.values, engine.description, before, strict=True):
        if types.is_decided(value.type) and value.type != read_type(str(kind), DUCKDB):
            yield "type", f"{name} is {kind}, not {value.type}: {sql}"
        if value.never_null and None in cells:
            yield "null", f"{name}: {sql}"

    linked = [{(edge.node, edge.column) for edge in value.edges | shape.rows} for value in shape.values]
    for table, column in COLUMNS:
        if f"from {table}" in sql and not all((table, column) in links for links in linked):
            after = _run(engine, sql, f"one_{table}_{column},main")
            for name, links, old, new in zip(shape.names, linked, before, after, strict=True):
                if old != new and (table, column) not in links:
                    yield "link", f"{name} depends on {table}.{column}: {sql}"


def test_duckdb_contradicts_nothing(engine):
    assert [(seed, *fault) for seed in SEEDS for fault in faults(seed, engine)] == []


def test_the_queries_make_claims_to_check():
    shapes = [analyse(Generator(seed).query(1 + seed % 3)[0], DUCKDB, INPUTS).shape for seed in SEEDS]
    columns = [value for shape in shapes for value in shape.values]
    assert sum(types.is_decided(value.type) for value in columns) > len(columns) / 2
    assert sum(value.never_null for value in columns) > len(columns) / 20


@pytest.mark.parametrize(
    ("fault", "owner", "name", "planted"),
    [
        ("link", Scope, "filter_by", lambda scope, value: None),
        ("link", repairs, "restore_columns", lambda receiver: None),
        ("link", values, "chosen_by", lambda value, by, flow: value),
        ("null", values, "nullable", lambda value: replace(value, never_null=True)),
        ("type", results, "literal_type", lambda node, dialect: "bigint"),
        ("name", projections, "_name", lambda item, scope: item.alias.upper() or item.name),
    ],
)
def test_a_planted_fault_is_caught(fault, owner, name, planted, engine, monkeypatch):
    monkeypatch.setattr(owner, name, planted)
    assert any(kind == fault for seed in SEEDS for kind, _ in faults(seed, engine))
