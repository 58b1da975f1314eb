import subprocess
import sys

import pytest

from dbt_weir.errors import InputError
from dbt_weir.warehouses.engine import Operation
from dbt_weir.warehouses.registry import ENGINES, engine_for, engine_that_can
from dbt_weir.warehouses.relation import Relation


@pytest.mark.parametrize(
    ("sql", "parts"),
    [
        ('"db"."main"."orders"', ("db", "main", "orders")),
        ('"a.b"."say ""hi"""."Order Lines"', ("a.b", 'say "hi"', "Order Lines")),
        ("`my-project`.`sales`.`events_*`", ("my-project", "sales", "events_*")),
        ('analytics."Sales".orders', ("analytics", "Sales", "orders")),
        ("db.ग्राहक.orders#2", ("db", "ग्राहक", "orders#2")),
        ("sales.orders", ("", "sales", "orders")),
        ("orders", ("", "", "orders")),
    ],
)
def test_a_name_is_split_and_is_written_again_as_dbt_wrote_it(sql, parts):
    relation = Relation.parse(sql)

    assert (relation.database, relation.schema, relation.name) == parts
    assert str(relation) == sql


@pytest.mark.parametrize("sql", ["'a.b.parquet'", "read_csv('a.b.csv')", "(select 1)", "a.b; drop table c", '"a', ""])
def test_a_file_or_a_query_is_no_relation(sql):
    assert Relation.find(sql) is None
    with pytest.raises(ValueError):  # noqa: PT011
        Relation.parse(sql)


def test_a_neighbour_is_quoted_as_its_model_is():
    schema = Relation.parse('db."Sales".orders').parent.renamed("Sales_weir")

    assert str(schema.table("release_history")) == 'db."Sales_weir".release_history'
    assert str(schema.table('x"; drop')) == 'db."Sales_weir"."x""; drop"'


@pytest.mark.parametrize(
    ("adapter", "name", "text"),
    [
        ("duckdb", '"d"."s"."t"', r"'it''s \'"),
        ("postgres", '"d"."s"."t"', r"'it''s \'"),
        ("snowflake", '"d"."s"."t"', r"'it\'s \\'"),
        ("bigquery", "`d`.`s`.`t`", r"'it\'s \\'"),
        ("databricks", "`d`.`s`.`t`", r"'it\'s \\'"),
        ("glue", "`d`.`s`.`t`", r"'it\'s \\'"),
        ("never_heard_of", '"d"."s"."t"', r"'it''s \'"),
    ],
)
def test_each_engine_quotes_in_its_own_way(adapter, name, text):
    engine = engine_for(adapter)

    assert (str(engine.relation("d", "s", "t")), engine.literal("it's \\")) == (name, text)


@pytest.mark.parametrize("operation", Operation)
def test_a_refusal_names_the_adapter_and_the_engines_that_can(operation):
    with pytest.raises(InputError) as refusal:
        engine_that_can(operation, "never_heard_of")

    named = {name for name in ENGINES if name in str(refusal.value)}
    assert "never_heard_of" in str(refusal.value)
    assert named == {name for name in ENGINES if engine_for(name).can(operation)}
    assert engine_that_can(operation, "duckdb") is engine_for("duckdb")


def test_asking_for_an_engine_imports_no_other_and_no_dry_run():
    code = "import sys; from dbt_weir.warehouses.registry import *; engine_for('duckdb'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()

    in_folders = {name for name in loaded if name.startswith(tuple(f"dbt_weir.warehouses.{each}" for each in ENGINES))}
    assert in_folders == {"dbt_weir.warehouses.duckdb", "dbt_weir.warehouses.duckdb.engine"}
    assert "sqlglot" not in loaded
