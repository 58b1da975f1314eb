"""The memo's queries on real engines, against plain Python and SciPy."""

import random
import re
from datetime import datetime, timedelta
from types import SimpleNamespace

import duckdb
import numpy as np
import pytest
from msgspec.structs import asdict
from scipy import stats

from cluster import own_schema
from dbt_weir.errors import InputError
from dbt_weir.features.experiments.readout import named_experiment, write_memo
from dbt_weir.features.experiments.report import memo_markdown, memo_text
from dbt_weir.reports.json import encode
from dbt_weir.warehouses.connection import QueryError
from experimenting import events, experiment, ratio_test, shop

ODD = "it's <b>|*b*"
SHARES = {ODD: 0.25, "control": 0.5, "c": 0.25}
START, WINDOW = datetime(2026, 1, 1), timedelta(days=7)


def generated():
    rng = random.Random(11)
    units = {
        user: ([ODD, "control", "c", "control"][user % 4], START + timedelta(minutes=rng.randrange(20_000)))
        for user in range(200)
    }
    exposures = [("seen", user, variant, "x", at) for user, (variant, at) in units.items()]
    # Only the first exposure counts, and another event is none.
    exposures += [("seen", user, variant, "x", at + timedelta(days=2)) for _, user, variant, _, at in exposures[:60]]
    exposures += [("left", 1, "c", "x", START + timedelta(days=60))]
    orders = []
    for user, (variant, at) in units.items():
        for _ in range(rng.choice([0, 0, 1, 2, 4])):
            delay = rng.choice([timedelta(0), WINDOW, *(timedelta(hours=rng.randint(-30, 190)) for _ in range(6))])
            amount = rng.choice([None, *(rng.randint(5, 100) * (3 if variant == "c" else 1) for _ in range(9))])
            orders.append((len(orders), user, rng.choice(["Web", "app"]), amount, at + delay))
    return units, exposures, [*orders, (-1, 999, "web", 10**6, START)]


UNITS, EXPOSURES, ORDERS = generated()


def values(rows):
    def literal(value):
        if isinstance(value, str):
            return "'" + value.replace("'", "''") + "'"
        return f"timestamp '{value}'" if isinstance(value, datetime) else "null" if value is None else str(value)

    return "values " + ", ".join(f"({', '.join(map(literal, row))})" for row in rows)


def filled(connection, adapter):
    for name, rows, columns in [
        ("events", EXPOSURES, "event_name, user_id, variant, test, happened_at"),
        ("orders", ORDERS, "order_id, user_id, channel, amount, ordered_at"),
    ]:
        connection.query(f"create table {name} as select * from ({values(rows)}) as t({columns})")
    return SimpleNamespace(connection=connection, adapter=adapter)


@pytest.fixture(scope="module")
def local():
    def query(sql):
        try:
            return database.execute(sql).fetchall()
        except duckdb.Error as error:
            raise QueryError(str(error)) from None

    with duckdb.connect(config={"threads": 1}) as database:
        yield filled(SimpleNamespace(query=query), "duckdb")


def memo_of(engine, *nodes, more=(), **meta):
    """`more` are further rows of the events."""
    usual = {"allocation": SHARES, "outcome_window_days": 7, "exposure_filter": "test = 'x' -- ours"}
    if more:
        engine.connection.query(f"create or replace view more_events as select * from events union all {values(more)}")
    relations = {"events": "more_events" if more else "events", "orders": "orders"}
    declared = experiment(**{**usual, "guardrail_metrics": ["revenue"], **meta})
    project = shop(events(), declared, *nodes, adapter=engine.adapter, relations=relations)
    return write_memo(engine.connection, project, named_experiment(project, "Trial"))


def per_unit(variant, total, by_day=False):
    def counts(ordered_at, at):
        return at.date() <= ordered_at.date() < (at + WINDOW).date() if by_day else at <= ordered_at < at + WINDOW

    chosen = [(user, at) for user, (name, at) in UNITS.items() if name == variant]
    return np.array([total([row for row in ORDERS if row[1] == user and counts(row[4], at)]) for user, at in chosen])


def amount(rows):
    return sum(row[3] or 0 for row in rows)


def web(rows):
    return [row for row in rows if row[2] == "Web"]


MEANS = {
    "revenue": amount,
    "large": lambda rows: sum((row[3] or 0) > 60 for row in rows),
    "web_revenue": lambda rows: amount(web(rows)),
    "web_orders": lambda rows: len(web(rows)),
    "newer_syntax": amount,
    "by_day": amount,
}
RATIOS = {
    "average_amount": (amount, lambda rows: sum(row[3] is not None for row in rows)),
    "web_share": (lambda rows: len(web(rows)), len),
}


@pytest.fixture(scope="module")
def memo(local):
    return memo_of(local, guardrail_metrics=[*MEANS, *RATIOS])


def linearised(variant, metric):
    """Values for each unit whose mean is the ratio, and whose variance is the delta method's."""
    x, y = (per_unit(variant, total) for total in RATIOS[metric])
    return x.sum() / y.sum() + (x - y * x.sum() / y.sum()) / y.mean()


@pytest.mark.parametrize("metric", [*MEANS, *RATIOS])
def test_each_effect_is_welchs_over_units_at_bonferronis_level(memo, metric):
    def arm(name):
        return per_unit(name, MEANS[metric], metric == "by_day") if metric in MEANS else linearised(name, metric)

    (result,) = (each for each in memo.metrics if each.metric == metric)
    assert [effect.variant for effect in result.effects] == [ODD, "c"]
    for effect in result.effects:
        treated, control = arm(effect.variant), arm("control")
        interval = stats.ttest_ind(treated, control, equal_var=False).confidence_interval(0.975)
        expected = (treated.mean(), control.mean(), *interval)
        assert (effect.value, effect.control_value, effect.low, effect.high) == pytest.approx(expected)


def test_the_memo_says_what_it_did(memo):
    primary = memo.metrics[0]
    assert (memo.readout.value, primary.measure.value) == ("complete", "proportion")
    assert [each.value for each in primary.effects] == pytest.approx(
        [per_unit(name, bool).mean() for name in (ODD, "c")]
    )
    early = sum(row[1] in UNITS and row[4] < UNITS[row[1]][1] for row in ORDERS)
    text = memo_text(memo)
    for words in (
        "Decision owner: sales",
        "revenue (north star)",
        "each interval is at 97.5% (Bonferroni)",
        f"buyers leaves out {early} outcomes from before the exposure",
        "by_day is matched by whole days",
    ):
        assert words in text
    assert text.count("whole days") == 1
    assert "| it's &lt;b>\\|\\*b\\* | 50 | 25.00% | 25.00% |" in memo_markdown(memo)


@pytest.mark.parametrize(
    ("limits", "verdicts"),
    [
        ({"max_drop": 60}, ["held", "held"]),
        ({"max_drop": 0}, ["inconclusive", "held"]),
        ({"max_rise": 1}, ["inconclusive", "breached"]),
        ({}, ["inconclusive", "higher"]),
    ],
)
def test_a_guardrail_holds_only_if_its_whole_interval_does(local, limits, verdicts):
    memo = memo_of(local, guardrail_metrics={"average_amount": limits})
    assert [effect.verdict.value for effect in memo.metrics[1].effects] == verdicts


def test_a_drop_is_judged_against_the_declared_control(local):
    memo = memo_of(
        local, control="c", primary_metric="average_amount", guardrail_metrics={"average_amount": {"max_drop": 1}}
    )
    assert [result.effects[0].verdict.value for result in memo.metrics] == ["lower", "breached"]


REFUSED = {
    "median_amount": "is a median",
    "channels": "two units may share",
    "balance": "non-additive",
    "joined": "filters by user__channel",
    "timed": "filters by order__ordered_at",
    "by_metric": "plain Dimension()",
    "filled": "other than 0",
    "offset": "no offset",
    "of_average": "divides an average",
    "derived": "is a derived metric",
    "gone": "no metric of the project",
    "broken": "the warehouse refused",
    "never": "no exposed unit has an outcome",
}


def test_a_metric_that_cannot_be_computed_as_defined_has_no_number(local):
    memo = memo_of(local, guardrail_metrics=list(REFUSED))
    assert memo.readout.value == "partial"
    for result in memo.metrics[1:]:
        assert result.effects == ()
        assert REFUSED[result.metric] in result.not_computed
    assert "guardrail never not computed" in memo_text(memo)
    assert "no entity for the unit" in shop(events(), experiment(assignment_unit="test")).experiments[0].primary.refusal


def seen(user, variant, test="x", at=START):
    return "seen", user, variant, test, at


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"allocation": {ODD: 0.4, "control": 0.3, "c": 0.3}}, "too far from the allocation"),
        ({"allocation": {**SHARES, "d": 0.001}}, "d has no units"),
        ({"exposure_filter": "false"}, "control has no units"),
        ({"more": [seen(500, "secret")]}, "not in the allocation has 1 unit"),
        ({"more": [seen(500, None)]}, "not in the allocation has 1 unit"),
        ({"more": [seen(None, "c")]}, "user_id is NULL in 1 exposure"),
        (
            {
                "exposure_filter": "test = 'x' and (user_id < 40 or variant <> 'c') or test = 'y'",
                "more": [seen(user, "c", "y", None) for user in range(42, 200, 4)],
            },
            "once units",
        ),
    ],
)
def test_a_failed_sample_ratio_gives_no_readout_and_queries_no_outcome(local, change, fault):
    asked = []
    watched = SimpleNamespace(query=lambda sql: asked.append(sql) or local.connection.query(sql))
    memo = memo_of(SimpleNamespace(connection=watched, adapter="duckdb"), **change)
    reads = [sql for sql in asked if not sql.startswith("create or replace view more_events")]
    assert (memo.readout.value, memo.metrics, len(reads)) == ("withheld", (), 1)
    for shown in (memo_text(memo), memo_markdown(memo).replace("\\", ""), encode(asdict(memo)).decode()):
        assert fault in shown
        assert not any(word in shown for word in ("buyers", "revenue", "secret"))


def test_a_stricter_test_of_the_ratio_binds_the_memo_too(local):
    shares = {ODD: 0.3, "control": 0.4, "c": 0.3}
    lenient = memo_of(local, allocation=shares)
    assert lenient.sample_ratio.p_value == pytest.approx(stats.chisquare([50, 100, 50], [60, 80, 60]).pvalue)
    assert lenient.readout.value == "complete"
    assert memo_of(local, ratio_test(shares, alpha=0.05), allocation=shares).readout.value == "withheld"


def test_another_experiments_exposures_are_not_counted_when_there_is_no_filter(local):
    assert memo_of(local, exposure_filter=None).metrics
    with pytest.raises(InputError, match="exposure_filter"):
        memo_of(local, experiment("other", exposure_filter="test = 'y'"), exposure_filter=None)


def test_units_in_two_variants_and_in_two_experiments_are_caveats(local):
    other = experiment("other", exposure_filter="test = 'y'", exclusive_with=["trial"])
    more = [seen(1, "c"), seen(2, "b", "y"), seen(900, "b", "y"), seen(901, "c", at=START + timedelta(days=59))]
    memo = memo_of(local, other, more=more, guardrail_metrics=None)
    caveats = " ".join(memo.caveats)
    assert "1 of control, 1 of c." in caveats
    assert [("other" in each, "window" in each) for each in memo.caveats if re.search(r"\b1 unit\b", each)] == [
        (False, True),
        (True, False),
    ]
    assert memo.metrics[0].effects[0].control_value == pytest.approx(per_unit("control", bool)[1:].mean())


@pytest.mark.parametrize(
    ("meta", "words"),
    [
        ({"name": "trail"}, "`trail`"),
        ({"primary_metric": None}, "`primary_metric`"),
        ({"exposure_fliter": "true", "exposure_filter": None}, "`exposure_filter`"),
        ({"allocation": {"a": 0.5, "b": 0.5}}, "control"),
        ({"guardrail_metrics": 5}, "guardrail_metrics"),
        ({"variant_column": "arm"}, "`variant_column`"),
    ],
)
def test_a_declaration_that_cannot_be_followed_is_refused(local, meta, words):
    with pytest.raises(InputError, match=words):
        memo_of(local, **meta)


@pytest.mark.trino
def test_trino_gives_the_same_memo(local):
    other = experiment("other", exposure_filter="user_id < 9", exclusive_with=["trial"])
    with own_schema() as trino:
        engines = (local, filled(trino, "trino"))
        ours, theirs = (
            memo_of(each, other, primary_metric="by_day", guardrail_metrics="web_share") for each in engines
        )
    assert (theirs.readout.value, memo_text(theirs)) == ("complete", memo_text(ours))
