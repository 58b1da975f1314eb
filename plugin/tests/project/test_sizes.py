import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dbt_weir.project.sizes import format_size, parse_size


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("10GB", 10**10),
        ("10 gb", 10**10),
        (" 10\N{NO-BREAK SPACE}GB ", 10**10),
        ("1.5 TiB", 3 * 2**39),
        (".5 kB", 500),
        ("4.35 MB", 4_350_000),
        ("12 bytes", 12),
        ("2048", 2048),
        (0, 0),
    ],
)
def test_sizes_as_people_type_them(text, size):
    assert parse_size(text) == size


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,500 GB", "ambiguous"),
        ("1,5 GB", "ambiguous"),
        ("10 G", "GB or GiB"),
        ("10 rows", "unknown unit"),
        ("1.5", "whole number"),
        ("-1 GB", "not a size"),
        ("", "not a size"),
        ("99999 PB", "too large"),
    ],
)
def test_what_is_refused(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_size(text)


@pytest.mark.parametrize(
    ("size", "text"), [(0, "0 B"), (999, "999 B"), (1500, "1.5 KB"), (999_999, "1 MB"), (10**10, "10 GB")]
)
def test_format(size, text):
    assert format_size(size) == text


@settings(derandomize=True, database=None, deadline=None)
@given(st.integers(0, 10**18))
def test_a_formatted_size_reads_back_to_three_figures(size):
    assert parse_size(format_size(size)) == pytest.approx(size, rel=0.005)
