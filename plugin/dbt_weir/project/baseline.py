"""The findings that a project has accepted for now: one line of JSON each, so that git can merge the file."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal, TypeVar

import msgspec
from msgspec import Struct

from dbt_weir.errors import InputError
from dbt_weir.project.artifacts import read_text

T = TypeVar("T")
AcceptedStatus = Literal["fail", "warn", "unverified"]

BASELINE_NAME = "weir-baseline.jsonl"
MAX_BASELINE_BYTES = 50_000_000
VERSION = 1

_RESTORE = "restore the file from git, or delete it and run `weir baseline`"
_CONFLICT_MARKS = ("<<<<<<<", "|||||||", "=======", ">>>>>>>")


class Accepted(Struct, frozen=True, order=True):
    node: str
    rule: str
    # Empty for a finding about the whole node.
    column: str
    status: AcceptedStatus
    fingerprint: str


class Baseline(Struct, frozen=True):
    # Where the file is, or would be. None for a project that is not at hand.
    path: Path | None = None
    # By fingerprint and status.
    entries: Mapping[tuple[str, str], Accepted] = {}


class _Header(Struct, forbid_unknown_fields=True):
    weir_baseline: int


def find_baseline(folders: Sequence[Path]) -> Baseline:
    """That of the first folder that has one. Otherwise an empty one, which belongs in the last."""
    for path in (folder / BASELINE_NAME for folder in folders):
        if path.exists():
            return parse_baseline(read_text(path, MAX_BASELINE_BYTES, _RESTORE), path)
    return Baseline(folders[-1] / BASELINE_NAME)


def parse_baseline(text: str, path: Path) -> Baseline:
    """A merge may leave the lines in any order, and some of them twice."""
    lines = {f"{path}:{number}": line.strip() for number, line in enumerate(text.split("\n"), 1) if line.strip()}
    headers = {place: line for place, line in lines.items() if '"weir_baseline":' in line}
    if lines and not headers:
        raise InputError(path, "is not a baseline: no line gives its version", _RESTORE)
    for place, line in headers.items():
        if (version := _decode(line, _Header, place).weir_baseline) != VERSION:
            raise InputError(place, f"has version {version}, and this release reads {VERSION}", "upgrade dbt-weir")
    entries = (_decode(line, Accepted, place) for place, line in lines.items() if place not in headers)
    return Baseline(path, {(entry.fingerprint.lower(), entry.status): entry for entry in entries})


def _decode(line: str, shape: type[T], place: str) -> T:
    if line.startswith(_CONFLICT_MARKS):
        raise InputError(place, "holds a merge conflict", "keep the lines of both sides, and delete git's marks")
    try:
        return msgspec.json.decode(line, type=shape)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(place, f"is not a line of a baseline: {error}", _RESTORE) from None


def baseline_text(entries: Iterable[Accepted]) -> bytes:
    """Sorted, with an empty line before each node, so that changes to different nodes do not touch."""
    lines, node = [msgspec.json.encode(_Header(VERSION))], None
    for entry in sorted(set(entries)):
        lines += [b""] * (entry.node != node)
        lines.append(msgspec.json.encode(entry))
        node = entry.node
    return b"\n".join([*lines, b""])
