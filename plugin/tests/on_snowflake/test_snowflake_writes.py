"""What a replay makes of the statements that dbt-snowflake sends. These tests need no server."""

import pytest

from dbt_weir.sql.writes import writes


@pytest.mark.parametrize(
    ("sql", "targets"),
    [
        ("create or replace transient table d.s.t as (select 1)", [("d", "s", "t")]),
        ("create or replace secure view d.s.v as (select 1)", [("d", "s", "v")]),
        ("alter table d.s.t swap with d.real.t", [("d", "s", "t"), ("d", "real", "t")]),
        ("alter session set query_tag = 'nightly'; use warehouse large", []),
        ("use schema real", [("use",)]),
    ],
)
def test_each_statement_names_all_that_it_writes(sql, targets):
    assert [write.target for write in writes(sql, "snowflake")] == targets
