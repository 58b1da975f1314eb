from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dbt_weir.features.replay.compare import compare, some_keys
from replaying import plain_scratch

# The floats are far apart, so Python's equality is an oracle.
ROWS = st.lists(st.tuples(st.sampled_from([None, 1, 2]), st.sampled_from([None, 0.5, 1.5, float("inf")])), max_size=6)


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    with plain_scratch(tmp_path_factory.mktemp("compare")) as scratch:
        yield scratch


def table(scratch, rows):
    values = ", ".join(f"({a or 'null'}, {'null' if b is None else repr(str(b))})" for a, b in [*rows, (9, None)])
    return scratch.store(f"select a::integer as id, b::double as side from (values {values}) t (a, b)")


def between(scratch, actual, expected, **options):
    return compare(scratch, scratch.store(actual), scratch.store(expected), **options)


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(ROWS, ROWS)
def test_counts_are_those_of_multisets(scratch, ours, theirs):
    found = compare(scratch, table(scratch, ours), table(scratch, theirs))
    expected = (Counter(ours) - Counter(theirs)).total(), (Counter(theirs) - Counter(ours)).total()
    assert ((found.extra, found.missing) if found else (0, 0)) == expected


@pytest.mark.parametrize(
    ("ours", "theirs", "is_equal"),
    [
        ("0.1::double + 0.2::double", "0.3::double", True),
        ("1e15 + 1", "1e15", True),
        ("1e-17", "0e0", True),
        ("1.0000001::real", "1::real", True),
        ("'nan'::double", "'nan'::double", True),
        ("[{'a': null::integer}]", "[{'a': null::integer}]", True),
        ("1.00001e0", "1e0", False),
        ("'nan'::double", "1e0", False),
        ("'inf'::double", "1e308", False),
        ("null::double", "0e0", False),
        ("1.0000000000001", "1.0000000000002", False),
        ("''", "null::varchar", False),
    ],
)
def test_only_floats_have_a_tolerance(scratch, ours, theirs, is_equal):
    assert (between(scratch, f"select {ours} as v", f"select {theirs} as v") is None) is is_equal


def test_noise_in_one_float_does_not_mispair_the_next(scratch):
    rows = "from (values ({}, 1e0), ({}, 2e0)) t (a, b)"
    assert between(scratch, rows.format("1e0 + 1e-13", "1e0"), rows.format("1e0", "1e0 + 1e-13")) is None


def test_columns_are_matched_by_name_and_audit_columns_left_out(scratch):
    ours, theirs = 'select 1 as "a ""b", 2 as c, 3 as At', 'select 4 as at, 2 as C, 1 as "a ""b"'
    assert between(scratch, ours, theirs, ignored=["AT"]) is None
    assert between(scratch, ours, theirs).columns == ("At",)
    assert between(scratch, ours, "select 2 as c, 3 as at").unshared_columns == ('a "b',)


def test_only_the_columns_that_differ_under_one_key_are_named(scratch):
    rows = "from (values {}) t (k, same, changed)"
    found = between(scratch, rows.format("(1, 1, 1), (2, 5, 5)"), rows.format("(1, 1, 2), (3, 6, 6)"), key=["k"])
    assert found.columns == ("changed",)
    assert some_keys(scratch, found, masked=()) == [{"k": "1"}, {"k": "2"}, {"k": "3"}]
    assert some_keys(scratch, found, masked={"k"}) == []
