"""weir-results.json. Only an assessment needs it, so it is kept apart from weir.json, which every audit reads."""

from collections.abc import Callable, Mapping
from datetime import datetime
from enum import Enum
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from dbt_weir.errors import InputError
from dbt_weir.files import update_file
from dbt_weir.project.evidence import read_versioned

RESULTS_FILE = "weir-results.json"
VERSION = 1


class Ending(Enum):
    PASSED = "passed"
    WARNED = "warned"
    FAILED = "failed"
    # The run proves nothing either way, as when dbt skipped it.
    VOID = "void"


class Result(Struct, frozen=True, omit_defaults=True):
    """The last run of a model, a seed, a test, or a source's freshness check. It holds no value from the data."""

    # The node's signature when it ran.
    code: str
    ending: Ending
    # These are the times of the whole dbt command, so all of its results share them.
    started: datetime
    finished: datetime
    # Why the result is void, in words that can follow the node's name.
    note: str = ""
    # Whether its tests ran before readers could see its new rows.
    gated: bool = False
    # For a source: the seconds since its newest row was loaded.
    age: float | None = None


class ReplayResult(Struct, frozen=True):
    code: str
    at: datetime
    deliveries: int
    # Whether it ran with both --duplicates and --shuffle.
    disordered: bool
    # These are stored as raw problems, so that an assessment applies the severities and waivers of its own day.
    differences: tuple[Mapping[str, Any], ...] = ()
    changes: tuple[Mapping[str, Any], ...] = ()


class Results(Struct, frozen=True):
    version: int
    # Each by the target's name, and then by unique id.
    runs: Mapping[str, Mapping[str, Result]] = {}
    replays: Mapping[str, Mapping[str, ReplayResult]] = {}


def read_results(folder: Path) -> Results:
    fix = "delete it, and run again what `weir assess` then asks for"
    return read_versioned(folder / RESULTS_FILE, Results, VERSION, fix) or Results(VERSION)


def update_results(folder: Path, change: Callable[[Results], Results]) -> None:
    def content() -> bytes:
        try:
            saved = read_results(folder)
        except InputError:
            saved = Results(VERSION)
        return msgspec.json.encode(change(saved))

    update_file(folder / RESULTS_FILE, content)
