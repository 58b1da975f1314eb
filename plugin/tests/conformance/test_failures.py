"""When the warehouse refuses or goes away, the error is clear, quotes no row, and nothing is lost."""

from datetime import date

import pytest

from conformance.target import after_statements
from dbt_weir.warehouses.engine import Operation

SALES = """\
{% set window = weir_window('sold_on', lookback_days=1) %}
select id, sold_on, AMOUNT as amount from {{ source('raw', 'sales') }}
where sold_on >= {{ window.start }} and sold_on < {{ window.end }}
"""
SOURCE = (
    "{name: sales, config: {meta: {erasure: delete}},"
    " columns: [{name: id, config: {meta: {subject: buyer}}}, {name: typed, config: {meta: {pii: true}}}]}"
)
MARKER = "qqmarker"
BACKFILL = ("backfill", "--select", "sales", "--start", "2026-01-01", "--end", "2026-01-02", "--restate")
ROLLBACK = ("rollback", "sales")
ERASE = ("erase", "--subject", "buyer", "--id", "1", "--apply")
# This is either a rollback's record, or the first half of its change. A self-test's statements do not count.
FIRST_WRITE = r"\A(?!.*weir_doctor_).*\b(?:delete from|truncate|insert into) "
FIRST, SECOND = {1: 10, 2: 20}, {1: 10, 2: 21}


@pytest.fixture(scope="module")
def shop(project, target):
    project.require(Operation.BACKFILL, Operation.ROLLBACK)
    sql = SALES.replace("AMOUNT", target.failing_cast.format(text="typed"))
    properties = project.sources(SOURCE) + "models: [{name: sales, data_tests: [not_negative]}]"
    files = {"models/sales.sql": project.merge_model(sql, meta={"keep_releases": 3}), "models/shop.yml": properties}
    project.create(files, gated=["sales"])
    rows = [(1, date(2026, 1, 1), "10"), (2, date(2026, 1, 2), "20")]
    project.create_source("sales", {"id": "int", "sold_on": "date", "typed": "text"}, rows)
    project.build()
    project.update("sales", "typed = '21'", "id = 2")
    project.build()
    return project


def assert_clear_error(done, codes=(2,)):
    assert done.code in codes, done.out + done.err
    assert "Traceback" not in done.err
    assert done.code != 2 or "= help:" in done.err


def test_an_error_carries_no_row_value(shop, target):
    shop.update("sales", f"typed = '{MARKER}'", "id = 1")

    done = shop.weir(*BACKFILL)

    shop.update("sales", "typed = '10'", "id = 1")
    assert_clear_error(done, (1, 2))
    files = [path for path in target.space.root.rglob("*") if path.suffix in (".log", ".json")]
    assert MARKER not in done.out + done.err + repr(shop.contents()) + "".join(path.read_text() for path in files)
    assert shop.amounts("sales") == SECOND


def test_an_unreachable_server_is_a_clear_error(shop, target):
    shop.write_profile(target.unreachable_output())

    done = shop.weir(*ROLLBACK)

    shop.write_profile(target.output())
    assert_clear_error(done)
    assert "dbt debug" in done.err
    assert shop.amounts("sales") == SECOND


def test_a_missing_privilege_is_a_clear_error_and_changes_nothing(shop, target):
    if target.read_only is None:
        pytest.skip("this target's server has no roles")
    before = shop.contents()

    with target.read_only():
        shop.write_profile(target.output())
        results = [shop.weir(*command) for command in (ROLLBACK, BACKFILL, ERASE)]

    shop.write_profile(target.output())
    for done in results:
        assert_clear_error(done)
    assert shop.contents() == before


def test_a_dropped_connection_loses_nothing_and_the_same_command_finishes(shop, target):
    if target.cut_connections is None:
        pytest.skip("this target has no connection that could be dropped")

    try:
        with after_statements([FIRST_WRITE], target.cut_connections):
            dropped = shop.weir(*ROLLBACK)
    finally:
        target.reconnect()

    assert_clear_error(dropped)
    assert "dbt debug" in dropped.err
    assert shop.amounts("sales") in (SECOND, FIRST)
    again = shop.weir(*ROLLBACK)
    assert (again.code, shop.amounts("sales")) == (0, FIRST), again.err
