"""The reference warehouse's funnel and experiment, against its seed."""

from collections import Counter
from datetime import datetime, timedelta
from decimal import Decimal

import pytest

from reference.oracle import seed_rows
from releasing import weir

# The seed's three bad events are those of one visitor.
BAD = ("E098", "E099", "E100")


def quotes():
    """{quote: {event name: its row}}, for the events of a quote's first seven days."""
    found = {}
    for row in seed_rows()["quote_events"]:
        steps, at = found.setdefault(row["quote_id"], {}), datetime.fromisoformat(row["occurred_at"])
        if row["event_id"] not in BAD and (not steps or at < steps["quote_started"]["at"] + timedelta(days=7)):
            steps.setdefault(row["event_name"], {**row, "at": at})
    return found


def test_the_funnel_and_the_cohorts_equal_an_independent_count(reference):
    expected = []
    for quote, steps in sorted(quotes().items()):
        priced, bought = steps.get("price_shown", {}), steps.get("policy_bought", {})
        expected.append((quote, priced.get("at"), bought.get("at"), Decimal(bought["premium"]) if bought else None))
    assert reference.query("select quote_id, priced_at, bought_at, premium from fct_quotes order by 1") == expected
    weeks, buyers = {}, set()
    for steps in quotes().values():
        visitor, day = steps["quote_started"]["visitor_id"], steps["quote_started"]["at"].date()
        weeks.setdefault(visitor, day - timedelta(day.weekday()))
        buyers |= {visitor} if "policy_bought" in steps else set()
    bought = Counter(weeks[visitor] for visitor in buyers)
    cohorts = sorted((week, size, bought[week]) for week, size in Counter(weeks.values()).items())
    assert reference.query("select week_start, visitors, buyers from quote_cohorts order by 1") == cohorts


def test_the_memo_reads_dbts_metrics_until_the_sample_ratio_fails(reference):
    done = weir(reference, "experiment", "monthly_price", "--format", "json")
    assert (done.code, done.json["readout"], done.json["owner"]) == (0, "complete", "pricing")
    sold = [
        float(steps["policy_bought"]["premium"])
        for steps in quotes().values()
        if "policy_bought" in steps and steps["price_shown"]["variant"] == "monthly"
    ]
    values = {result["metric"]: result["effects"][0]["value"] for result in done.json["metrics"]}
    expected = {"buyers": len(sold) / 17, "premium_sold": sum(sold) / 17, "average_premium": sum(sold) / len(sold)}
    assert values == pytest.approx(expected)

    reference.query("delete from main_raw.quote_events where variant = 'control' and visitor_id > 'V003'")
    done = weir(reference, "experiment", "monthly_price", "--format", "markdown")
    assert done.code == 1
    assert "No readout" in done.out
    assert "buyers" not in done.out
