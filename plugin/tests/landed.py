"""Landed messages with planted faults, and what `weir_stream` must say of each, on any engine."""

import json
import shutil

from workspace import ROOT, Workspace

# partition, offset, and the seconds after noon at which it was sent and landed
CLEAN = [(0, 7, 0, 5), (0, 8, 1, 61), (0, 9, 2, 4), (1, 100, 0, 5), (1, 101, 9, 8)]
LAG = {"event_time": "sent", "loaded_at": "landed", "max_lag_seconds": 60}
AGAIN = (0, 8, 1, 3000)
# name: (rows, arguments, [(problem, partition, occurrences, first offset, worst)])
CASES = {
    "clean": (CLEAN, {**LAG, "partitions": 2, "now": "'2026-01-01 12:01:08'"}, []),
    "gaps": ([*CLEAN, (0, 11, 3, 4), (0, 15, 3, 4), (1, 102, 9, 9)], {}, [("gap", 0, 2, 11, 3)]),
    "commit_markers": ([*CLEAN, (0, 11, 3, 4), (1, 104, 9, 9)], {"max_gap": 1}, [("gap", 1, 1, 104, 2)]),
    "compacted": ([*CLEAN, (0, 5000, 3, 4), AGAIN], {"max_gap": "any"}, [("duplicate", 0, 1, 8, 2)]),
    "redelivered": ([*CLEAN, AGAIN], {**LAG, "allow_duplicates": True}, []),
    "late": ([*CLEAN, (1, 102, 9, 70)], LAG, [("lag", 1, 1, 102, 61)]),
    "swapped": (
        [(0, 1, 0, 61), (0, 2, 0, 60)],
        {**LAG, "event_time": "landed", "loaded_at": "sent"},
        [("early", 0, 1, 1, 61)],
    ),
    "silent": (CLEAN, {**LAG, "now": "'2026-01-01 12:01:09'"}, [("silent", 1, 1, None, 61)]),
    "lost_partitions": (CLEAN, {"partitions": 4}, [("missing_partitions", None, 2, None, None)]),
    "with_nulls": (
        [*CLEAN, (0, None, 0, 1), (None, 3, 0, 1), (1, 102, None, 1)],
        LAG,
        [("unplaced", 0, 1, None, 1), ("unplaced", None, 1, 3, 1), ("untimed", 1, 1, 102, 1)],
    ),
    "no_rows": ([], {**LAG, "partitions": 2, "now": "'2026-01-01 12:00:00'"}, [("no_rows", None, 1, None, None)]),
}


def _row(partition, offset, *seconds):
    # A loader may well land all of it as text.
    times = (None if second is None else f"2026-01-01 12:{second // 60:02}:{second % 60:02}" for second in seconds)
    return ", ".join("null" if value is None else f"'{value}'" for value in (partition, offset, *times))


def compiled_cases(root, profiles):
    """Each case's query, as dbt compiles it in a project that has only the test, and has not opted in."""
    (root / "tests" / "generic").mkdir(parents=True)
    shutil.copy(ROOT / "tests" / "generic" / "weir_stream.sql", root / "tests" / "generic")
    files, models = {"dbt_project.yml": "{name: tiny, profile: tiny}", "profiles.yml": profiles}, []
    for name, (rows, arguments, _) in CASES.items():
        values = ", ".join(f"({_row(*row)})" for row in rows or CLEAN)
        query = f"select * from (values {values}) as t(p, o, sent, landed) where {bool(rows)}"
        files[f"models/{name}.sql"] = "{{ config(materialized='ephemeral') }}" + query
        test = {"name": f"is_{name}", "arguments": {"partition_column": "p", "offset_column": "o", **arguments}}
        models.append({"name": name, "data_tests": [{"weir_stream": test}]})
    space = Workspace(root)
    space.write({**files, "models/cases.yml": json.dumps({"models": models})})
    run = space.dbt("compile", "--no-populate-cache")
    assert run.success, run.log
    return {name: (root / f"target/compiled/tiny/models/cases.yml/is_{name}.sql").read_text() for name in CASES}
