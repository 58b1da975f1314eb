"""Cutting dates into partitions, and the flags that name them."""

import re
from datetime import datetime
from itertools import pairwise
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dbt_weir.errors import InputError
from dbt_weir.features.backfill.partitions import Layout, Partition, Period, cut, spelled
from dbt_weir.features.backfill.revision import check_out, resolve
from releasing import commit, weir
from workspace import Workspace


def starts(start, end, period="day", size=None, batched=False):
    whole = Partition(datetime.fromisoformat(start), datetime.fromisoformat(end))
    return [spelled(one.start) for one in cut("m", whole, Layout("c", Period(period), batched), size and Period(size))]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (("2024-02-28", "2024-03-02"), ["2024-02-28", "2024-02-29", "2024-03-01"]),
        (("2025-12-01", "2026-03-01", "month"), ["2025-12-01", "2026-01-01", "2026-02-01"]),
        (("2026-01-30", "2026-03-02", "day", "month"), ["2026-01-30", "2026-02-01", "2026-03-01"]),
        (("2023-06-01", "2025-02-01", "month", "year"), ["2023-06-01", "2024-01-01", "2025-01-01"]),
        (("2020-01-05", "9999-12-31", "day", "all"), ["2020-01-05"]),
        (("9999-01-01", "9999-12-31", "day", "year"), ["9999-01-01"]),
        (("2026-01-01T23:00", "2026-01-02T01:00", "hour", None, True), ["2026-01-01T23:00:00", "2026-01-02"]),
    ],
)
def test_cut(arguments, expected):
    assert starts(*arguments) == expected


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (("2026-01-15", "2026-02-28", "month"), "--start 2026-01-01 --end 2026-03-01"),
        (("2026-01-01T06:00", "2026-01-03"), "--start 2026-01-01 --end 2026-01-03"),
        (("2026-01-01", "2026-02-01", "month", "day"), "--by month"),
        (("2026-01-01", "2026-02-01", "day", "month", True), "microbatch"),
        (("1026-01-01", "2026-01-01"), "10,000"),
    ],
)
def test_what_cannot_be_cut_is_refused(arguments, named):
    with pytest.raises(InputError, match=named):
        starts(*arguments)


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(st.integers(730000, 740000), st.integers(1, 800), st.sampled_from(list(Period)[1:]))
def test_partitions_cover_the_dates_once(first, days, size):
    whole = Partition(datetime.fromordinal(first), datetime.fromordinal(first + days))
    partitions = cut("m", whole, Layout("c", Period.DAY, False), size)
    assert (partitions[0].start, partitions[-1].end) == (whole.start, whole.end)
    assert all(one.start < one.end == other.start for one, other in pairwise(partitions))


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ("--start 2026-01-01 --end 2026-01-02", "--reconstruct"),
        ("--start 2026-01-01 --end 2026-01-02 --restate --reconstruct HEAD", "--reconstruct"),
        ("--start 2026-01-01 --end 2026/01/01 --restate", "--end: "),
        ("--start 2026-01-01T01:00Z --end 2026-01-01T02:00+01:00 --restate", "--end: "),
        ("--start 01/02/2026 --end 2026-03-01 --restate", "--start 01/02/2026: "),
        ("--start 2026-01-01 --end 2026-02-30 --restate", "--end 2026-02-30: "),
        ("--start 2026-01-01T25:00 --end 2026-02-03 --restate", "--start 2026-01-01T25:00: "),
    ],
)
def test_bad_flags(tmp_path, flags, named):
    done = weir(SimpleNamespace(root=tmp_path), "backfill", "--select", "sales", *flags.split())
    assert (done.code, done.out) == (2, "")
    assert named in done.err


def test_a_revision_must_be_a_commit(tmp_path):
    space = Workspace.tiny(tmp_path / "shop", {"models/a.sql": "select 1"})
    with pytest.raises(InputError, match=re.escape(str(space.root))):
        resolve(space.root, "HEAD")
    made = commit(space)
    assert resolve(space.root, made[:8]) == made
    for revision in ("nowhere", "--all", "", "HEAD:models"):
        with pytest.raises(InputError, match=f"--reconstruct {revision}"):
            resolve(space.root, revision)


def test_a_project_in_a_subfolder_is_checked_out_with_its_packages(tmp_path):
    files = {"dbt_project.yml": "name: a", "packages.yml": "packages: [a]", "a.sql": "old"}
    space = Workspace.tiny(tmp_path / "repo", {f"models/dbt/{name}": text for name, text in files.items()})
    made, root = commit(space), space.root / "models" / "dbt"
    space.write({"models/dbt/a.sql": "new", "models/dbt/installed/a/macro.sql": "shared"})
    index = (space.root / ".git" / "index").read_bytes()
    for name in ("one", "two"):
        (tmp_path / name).mkdir()
    project = check_out(root, made, tmp_path / "one", "installed")
    assert [(project / name).read_text() for name in ("a.sql", "installed/a/macro.sql")] == ["old", "shared"]
    assert ((root / "a.sql").read_text(), (space.root / ".git" / "index").read_bytes()) == ("new", index)

    space.write({"models/dbt/packages.yml": "packages: [b]"})
    with pytest.raises(InputError, match="dbt deps"):
        check_out(root, made, tmp_path / "two", "installed")
