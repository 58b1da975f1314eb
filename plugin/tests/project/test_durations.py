from datetime import timedelta

import pytest

from dbt_weir.project.durations import in_days, parse_duration


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("30s", 30),
        ("2 secs", 2),
        ("15m", 900),
        ("5 mins", 300),
        ("36H", 129_600),
        ("3 hrs", 10_800),
        ("1.5 days", 129_600),
        ("2w", 1_209_600),
    ],
)
def test_a_duration(text, seconds):
    assert parse_duration(text) == timedelta(seconds=seconds)


@pytest.mark.parametrize(
    "text", ["", "5", "0 days", "-1 day", "1 month", "2 years", "5 ms", "1,5 days", "999999 weeks"]
)
def test_what_is_no_exact_duration_is_refused(text):
    with pytest.raises(ValueError, match="length of time"):
        parse_duration(text)


@pytest.mark.parametrize(
    ("text", "days"),
    [
        ("400 days", 400),
        ("30d", 30),
        ("7_years", 2555),
        ("12 Months", 365),
        ("forever", float("inf")),
        ("6m", None),
        ("P7Y", None),
    ],
)
def test_a_retention(text, days):
    assert in_days(text) == days
