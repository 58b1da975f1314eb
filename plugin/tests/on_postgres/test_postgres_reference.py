"""The reference warehouse, built twice on PostgreSQL with a delivery in between, and compared with DuckDB."""

from datetime import date, datetime

import pytest

from engines import own_database, postgres_query
from releasing import weir
from workspace import Workspace

pytestmark = pytest.mark.postgres

# One more premium for the second build to merge, and three whose day or time does not exist.
DELIVERY = """\
PR900,POL001,2026-03-31,12.34,2026-03-31T12:00:00.1234567Z,2026-04-01 03:00:00
PR901,POL001,2026-02-29,1.00,2026-03-31 12:00:00,2026-04-01 03:00:00
PR902,POL001,2026-03-31,1.00,2026-03-31 12:61:00,2026-04-01 03:00:00
PR903,POL001,2024-02-29,1.00,2100-02-29 12:00:00,2026-04-01 03:00:00
"""


@pytest.fixture(scope="module")
def database():
    with own_database() as login:
        yield login


@pytest.fixture(scope="module")
def built(database, tmp_path_factory):
    space = Workspace.reference(tmp_path_factory.mktemp("reference"))
    space.edit("profiles.yml", "dbname: postgres", f"dbname: {database['dbname']}")
    runs = [space.dbt("build", "--target", "postgres")]
    seed = space.root / "seeds" / "premiums.csv"
    seed.write_text(seed.read_text() + DELIVERY)
    return space, [*runs, space.dbt("build", "--target", "postgres", "--exclude-resource-type", "unit_test")]


def test_it_builds_twice_and_is_approved(built):
    space, runs = built
    for run in runs:
        assert run.success, run.log
        assert run.summary.startswith("weir: approved"), run.summary
    assert "MERGE" in runs[1].messages["fct_premiums"]
    assert weir(space, "audit", "--format", "json").json["decision"] == "approved"


@pytest.mark.usefixtures("built")
def test_a_day_or_a_time_that_does_not_exist_is_read_as_null(database):
    rows = "select booked_on, updated_at from main.stg_premiums where premium_id >= 'PR900' order by premium_id"
    assert postgres_query(database, rows) == [
        (date(2026, 3, 31), datetime(2026, 3, 31, 12, 0, 0, 123456)),
        (None, datetime(2026, 3, 31, 12)),
        (date(2026, 3, 31), None),
        (date(2024, 2, 29), None),
    ]


def test_it_has_the_same_rows_as_on_duckdb(built):
    space, _ = built
    run = space.dbt("build", "--target", "duckdb", "--exclude-resource-type", "unit_test")
    assert run.success, run.log

    same = weir(space, "compare", "duckdb", "postgres", "--exclude", "monthly_performance_file", "--format", "json")

    differing = [each for each in (*same.json["relations"], *same.json["tests"]) if each["status"] != "same"]
    assert (same.json["decision"], differing) == ("approved", [])
    assert len(same.json["relations"]) >= 19
