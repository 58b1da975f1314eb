"""Clones, swaps, grants and retention, through the engine's own methods."""

import struct
from types import SimpleNamespace

import pytest

from dbt_weir.warehouses.connection import QueryError
from dbt_weir.warehouses.errors import without_data
from dbt_weir.warehouses.registry import engine_for
from dbt_weir.warehouses.relation import Relation
from dbt_weir.warehouses.snowflake import catalog

pytestmark = pytest.mark.snowflake
ENGINE = engine_for("snowflake")


@pytest.fixture
def shop(project):
    """A connection that lists what it sends, and the names of a table and of its copy."""
    sent = []

    def query(sql):
        sent.append(sql)
        try:
            return project.target.query(sql)
        except Exception as error:
            raise QueryError(without_data(str(error))) from error

    project.target.create_schema(project.target.schema)
    table, copy = (Relation.parse(project.relation(name)) for name in ("sales", "kept"))
    return SimpleNamespace(query=query, execute=query, sent=sent, table=table, copy=copy)


def keep_and_change(shop, kind="transient table", *settings):
    shop.execute(f"create {kind} {shop.table} as select 1 as id, 'old' as note")
    for setting in settings:
        shop.execute(f"alter table {shop.table} {setting}")
    shop.execute(f"grant select on table {shop.table} to role analyst")
    shop.execute(f"grant select on future tables in schema {shop.table.parent} to role everyone")
    ENGINE.clone(shop, shop.table, shop.copy)
    shop.execute(f"update {shop.table} set note = 'new'")
    shop.sent.clear()


def readers(shop, relation):
    return [grant.grantee for grant in catalog.grants(shop, relation)]


def was_swapped(shop):
    return any(" swap with " in sql for sql in shop.sent)


@pytest.mark.parametrize(("kind", "days"), [("transient table", 1), ("table", 30)])
def test_a_swap_restores_the_rows_and_keeps_the_tables_grants_kind_and_retention(shop, kind, days):
    keep_and_change(shop, kind, f"set data_retention_time_in_days = {days}")
    before = catalog.properties(ENGINE, shop, shop.table)

    ENGINE.replace_rows(shop, shop.table, shop.copy, ["ID", "NOTE"])

    assert was_swapped(shop)
    assert shop.query(f"select * from {shop.table}") == [(1, "old")]
    assert (readers(shop, shop.table), readers(shop, shop.copy)) == (['role "ANALYST"'], [])
    assert catalog.properties(ENGINE, shop, shop.table) == before
    assert (before.is_transient, before.retention_days) == (kind != "table", days)
    assert catalog.properties(ENGINE, shop, shop.copy).retention_days == 0
    assert ENGINE.table_names(shop, shop.table.parent) == {"sales", "kept"}


@pytest.mark.parametrize("change", ["set change_tracking = true", "modify column note set masking policy hidden"])
def test_a_table_that_has_gained_a_stream_or_a_policy_is_not_swapped_away(shop, change):
    keep_and_change(shop)
    shop.execute(f"alter table {shop.table} {change}")

    ENGINE.replace_rows(shop, shop.table, shop.copy, ["ID", "NOTE"])

    assert not was_swapped(shop)
    assert shop.query(f"select * from {shop.table}") == [(1, "old")]


def test_masked_values_are_never_written_over_real_ones(shop):
    keep_and_change(shop, "table", "modify column note set masking policy hidden", "set change_tracking = true")

    with pytest.raises(QueryError):
        ENGINE.replace_rows(shop, shop.table, shop.copy, ["ID", "NOTE"])

    assert shop.query(f"select * from {shop.table}") == [(1, "new")]


def test_a_table_gets_its_old_columns_back_and_keeps_its_grants(shop):
    keep_and_change(shop)
    shop.execute(f"alter table {shop.table} drop column note")

    ENGINE.replace_table(shop, shop.table, shop.copy)

    assert (shop.query(f"select * from {shop.table}"), readers(shop, shop.table)) == ([(1, "old")], ['role "ANALYST"'])


def test_history_counts_fail_safe_replaced_tables_and_the_accounts_minimum(shop):
    def days(table):
        history = ENGINE.stored_history(shop, table)
        return history.readable_days, history.stored_days

    keep_and_change(shop)
    assert (days(shop.table), days(shop.copy)) == ((1, 1), (0, 0))

    shop.execute(f"create or replace table {shop.table} data_retention_time_in_days = 30 as select 1 as id")
    shop.execute(f"create or replace transient table {shop.table} as select 1 as id")
    assert days(shop.table) == (30, 37)

    shop.execute("alter account set min_data_retention_time_in_days = 1")
    try:
        assert days(shop.copy) == (1, 1)
    finally:
        shop.execute("alter account set min_data_retention_time_in_days = 0")


def test_a_double_is_rounded_as_a_cast_to_single_precision_would(shop):
    # The first two lie halfway between two singles, and the last is too small to have all 24 bits.
    values = [16777217.0, -16777219.0, 0.1, 0.0, 1 - 2**-53, -2.5e30, 1e-42]
    rounded = (ENGINE.sql.single_precision.format(value=f"cast('{value!r}' as double)") for value in values)

    [found] = shop.query(f"select {', '.join(rounded)}")

    assert list(found) == [struct.unpack("f", struct.pack("f", value))[0] for value in values]


def test_a_new_schema_does_not_become_the_current_one(shop):
    ENGINE.create_schema(shop, shop.table.parent.renamed(f"{shop.table.schema}_weir"))

    assert shop.query("select current_database(), current_schema()") == [("SHOP", shop.table.schema.upper())]


def test_the_stand_in_tells_a_quoted_name_from_a_folded_one(shop):
    keep_and_change(shop)

    with pytest.raises(QueryError, match="invalid identifier"):
        shop.query(f'select "note" from {shop.table}')
