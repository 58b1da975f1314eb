"""The reference warehouse, built on Spark, and built again after a delivery."""

import json
from decimal import Decimal

import pytest

from workspace import Workspace

pytestmark = pytest.mark.spark

PREMIUM = "PR900,POL001,2026-03-31,12.34,2026-03-31 12:00:00,2026-04-01 03:00:00\n"


def test_it_is_approved_and_a_second_build_adds_a_delivery(target, tmp_path):
    space = Workspace.reference(tmp_path)
    space.write({"profiles.yml": json.dumps({"insurer": {"target": "spark", "outputs": {"spark": target.output()}}})})
    total = f"select sum(premium_amount), count(distinct month_start) from {target.schema}.monthly_performance"

    first = space.dbt("build")

    assert first.success, first.log
    assert first.summary.startswith("weir: approved"), first.summary
    assert "published: " in first.summary
    assert space.report("audit")["decision"] == "approved"
    assert "months(booked_on)" in target.query(f"show create table {target.schema}.fct_premiums")[0][0]
    [(before, months)] = target.query(total)

    seed = space.root / "seeds" / "premiums.csv"
    seed.write_text(seed.read_text() + PREMIUM)
    second = space.dbt("build", "--select", "premiums", "fct_premiums", "monthly_performance")

    assert second.success, second.log
    assert second.summary.startswith("weir: approved"), second.summary
    assert target.query(total) == [(before + Decimal("12.34"), months)]
