"""The findings that a project has accepted for now: one line of JSON each, so that git can merge the file."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from dbt_weir.errors import InputError, check_format
from dbt_weir.files import require_text

T = TypeVar("T")
AcceptedStatus = Literal["fail", "warn", "unverified"]

BASELINE_NAME = "weir-baseline.jsonl"
MAX_BASELINE_BYTES = 50_000_000
VERSION = 2
# How far a finding goes: a level or an amount for each of its parts. More of any is worse.
Extent = Mapping[str, int]
BYTES = "bytes scanned"
# Tables grow, so a scan may be this many times its accepted size.
GROWTH = 1.25
# A finding that has one of these parts has always had at least one of it.
_COUNTED = ("data from ", "data of class ", "the region ", "scans", "missing declarations", "missing replicas")

_RESTORE = "restore the file from git, or delete it and run `weir baseline`"
_CONFLICT_MARKS = ("<<<<<<<", "|||||||", "=======", ">>>>>>>")


class Accepted(Struct, frozen=True, omit_defaults=True):
    node: str
    rule: str
    # Empty for a finding about the whole node.
    column: str
    status: AcceptedStatus
    fingerprint: str
    # How far it went. None for a finding that is simply there or not, and in version 1 of the file.
    seen: Extent | None = None

    @property
    def key(self) -> tuple[str, str]:
        return self.fingerprint.lower(), self.status

    def widens(self, other: "Accepted | None") -> bool:
        """Whether this entry accepts anything that another baseline's entry for the same finding does not."""
        if other is None:
            return True
        if other.seen is None:
            return not is_least(self.seen or {})
        return self.seen is None or any(level > other.seen.get(name, 0) for name, level in self.seen.items())


def beyond(seen: Extent, now: Extent) -> tuple[str, ...]:
    """Return the parts of a finding that go further than the baseline accepted."""
    return tuple(name for name in sorted(now) if now[name] > seen.get(name, 0) * (GROWTH if name == BYTES else 1))


def is_least(extent: Extent) -> bool:
    """Whether a finding cannot have grown: it has, for example, a single scan, or a single origin that is hashed."""
    amounts = [[level for name, level in extent.items() if part in name] for part in _COUNTED]
    return sum(map(len, amounts)) == len(extent) and all(sum(levels) <= 1 for levels in amounts)


class Baseline(Struct, frozen=True):
    # Where the file is, or would be. None if the project's folder is not available.
    path: Path | None = None
    # By fingerprint and status.
    entries: Mapping[tuple[str, str], Accepted] = {}


class _Header(Struct, forbid_unknown_fields=True):
    weir_baseline: int


def find_baseline(folders: Sequence[Path]) -> Baseline:
    """Read the baseline of the first folder that has one, or return an empty one for the last folder."""
    for path in (folder / BASELINE_NAME for folder in folders):
        if path.exists():
            return parse_baseline(require_text(path, MAX_BASELINE_BYTES, _RESTORE), path)
    return Baseline(folders[-1] / BASELINE_NAME)


def parse_baseline(text: str, path: Path) -> Baseline:
    """Read the lines in any order, and allow repeats, since a git merge may leave both."""
    lines = {f"{path}:{number}": line.strip() for number, line in enumerate(text.split("\n"), 1) if line.strip()}
    headers = {place: line for place, line in lines.items() if '"weir_baseline":' in line}
    if lines and not headers:
        raise InputError(path, "is not a baseline: no line gives its version", _RESTORE)
    for place, line in headers.items():
        check_format(place, _decode(line, _Header, place).weir_baseline, VERSION)
    entries: dict[tuple[str, str], Accepted] = {}
    for entry in (_decode(line, Accepted, place) for place, line in lines.items() if place not in headers):
        entries[entry.key] = _joined(entries.get(entry.key, entry), entry)
    return Baseline(path, entries)


def _joined(one: Accepted, other: Accepted) -> Accepted:
    """Keep the larger amount of each part, since two branches may each have accepted more of one finding."""
    if one.seen is None or other.seen is None:
        return other if one.seen is None else one
    return replace(one, seen={**one.seen, **{name: max(n, one.seen.get(name, 0)) for name, n in other.seen.items()}})


def _decode(line: str, shape: type[T], place: str) -> T:
    if line.startswith(_CONFLICT_MARKS):
        raise InputError(place, "holds a merge conflict", "keep the lines of both sides, and delete git's marks")
    try:
        return msgspec.json.decode(line, type=shape)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(place, f"is not a line of a baseline: {error}", _RESTORE) from None


def baseline_text(entries: Iterable[Accepted]) -> bytes:
    """Sort the entries, with an empty line before each node, so that changes to two nodes merge cleanly."""
    lines, node = [msgspec.json.encode(_Header(VERSION))], None
    for entry in sorted(entries, key=lambda each: (each.node, each.rule, each.column, each.status, each.fingerprint)):
        lines += [b""] * (entry.node != node)
        lines.append(msgspec.json.encode(entry, order="deterministic"))
        node = entry.node
    return b"\n".join([*lines, b""])
