"""Every case in columns/, in each dialect that has the construct. DuckDB confirms the names and types of its own."""

from pathlib import Path

import duckdb
import pytest
import yaml

from column_cases import DIALECTS, SCHEMA, UNLISTED, dialect_of, query_of
from dbt_weir.sql import types
from dbt_weir.sql.query import analyse
from dbt_weir.sql.type_names import read_type
from dbt_weir.sql.values import Flow


def _adapters(text):
    words = text.split()
    assert set(words) <= {*DIALECTS, "all", "but"}
    return [name for name in DIALECTS if (name in words) != (words[0] == "all")]


CASES = [
    pytest.param(case, adapter, id=f"{path.stem}: {case['case']}: {adapter}")
    for path in sorted(Path(__file__).with_name("columns").glob("*.yml"))
    for case in yaml.load(path.read_text(encoding="utf-8"), yaml.BaseLoader)
    for adapter in _adapters(case["in"])
]


@pytest.fixture(scope="module")
def engine():
    with duckdb.connect(config={"threads": 1, "enable_external_access": False}) as connection:
        connection.execute("attach ':memory:' as db; use db")
        for name, columns in (SCHEMA | UNLISTED).items():
            connection.execute(f"create table {name} ({', '.join(map(' '.join, columns.items()))})")
        yield connection


def _dotted(edge):
    return ".".join((edge.node, edge.column, *edge.path)).lower()


def _origins(value):
    if value.gap and not value.external:
        return ["?"]
    held = {_dotted(edge) for edge in value.edges | value.external if edge.flow < Flow.COUNTED}
    counted = {_dotted(edge) for edge in value.edges if edge.flow is Flow.COUNTED} - held
    return sorted([*held, *(f"#{name}" for name in counted)])


@pytest.mark.parametrize(("case", "adapter"), CASES)
def test_case(case, adapter, engine):
    query = query_of(case["sql"], adapter, case.get("header", ""))
    shape, dialect = query.shape, dialect_of(adapter)
    assert query.error == case.get("error")

    # Letter case counts only in a case that is about it.
    fold = str if case.get("exact") else str.lower
    expected, kinds = [], []
    for entry in case["gives"].split(";"):
        head, _, origins = f"{entry.strip()} ".partition(" < ")
        name, _, kind = head.strip().partition(":")
        expected.append((fold(name), sorted(origins.split())))
        kinds.append(kind)
    found = [(fold(name), _origins(value)) for name, value in zip(shape.names, shape.values, strict=True)]
    assert found + ([("*", [])] if shape.unlisted else []) == expected

    for name, value, kind in zip(shape.names, shape.values, kinds, strict=False):
        if kind == "?":
            assert not types.is_decided(value.type), name
        elif kind:
            assert types.is_decided(value.type), name
            assert types.same(value.type, read_type(kind, dialect), dialect.types), (name, value.type)
    if "rows" in case:
        assert {_dotted(edge) for edge in shape.rows} == set(case["rows"].split())
    if "hardcoded" in case:
        assert [relation.text for relation in query.hardcoded_relations] == case["hardcoded"].split()
    if adapter == "duckdb" and case.get("runs") != "no":
        _confirm(shape, case["sql"], engine)


def _confirm(shape, sql, engine):
    engine.execute(f"create or replace temporary table result as {sql}")
    real = {name: kind for name, kind, *_ in engine.execute("describe result").fetchall()}
    if shape.unlisted:
        assert set(shape.names) <= set(real)
    else:
        assert list(shape.names) == list(real)
    for name, value in zip(shape.names, shape.values, strict=True):
        if types.is_decided(value.type):
            assert value.type == read_type(real[name], dialect_of("duckdb")), name


def test_a_decimal_literal_on_trino_is_not_given_the_default_precision():
    sql = "select decimal '12.345' as a, cast('1' as decimal(5, 3)) as b, cast(1 as decimal) as c"
    values = analyse(sql, dialect_of("trino"), ()).shape.values
    assert [value.type for value in values] == [None, "decimal(5,3)", "decimal(38,0)"]
