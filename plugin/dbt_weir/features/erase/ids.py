"""Reads the ids to erase, from the command line or from a file. A message says where an id is, never what it is."""

import csv
import io
import re
from collections.abc import Collection, Sequence
from typing import BinaryIO

from msgspec import Struct

from dbt_weir.errors import InputError
from dbt_weir.files import ENCODING

MOST_IDS = 5_000
MOST_BYTES = 5_000_000
_SEPARATORS = ",;\t|"

# A line's number and its cells.
Row = tuple[int, list[str]]


class Id(Struct, frozen=True):
    text: str
    # Where it was given, such as "--id number 2" or "line 14".
    position: str


def typed_ids(texts: Sequence[str]) -> list[Id]:
    ids = [Id(text.strip(), f"--id number {number}") for number, text in enumerate(texts, 1)]
    if empty := next((one for one in ids if not one.text), None):
        raise InputError(empty.position, "is empty", "give the person's id")
    return ids


def read_id_file(file: BinaryIO) -> str:
    data = file.read(MOST_BYTES + 1)
    if len(data) > MOST_BYTES:
        raise InputError("--ids-from", f"is larger than {MOST_BYTES // 10**6} MB", "split the file")
    text = data.decode(ENCODING, errors="replace")
    if "\ufffd" in text or "\0" in text:
        raise InputError("--ids-from", "is not UTF-8 text", "save it as CSV UTF-8")
    return text


def listed_ids(text: str, subject: str, keys: Collection[str]) -> list[Id]:
    """Read one id from each line, or from the column whose header names the subject or one of its keys."""
    names = {_simplified(name) for name in (*keys, subject, f"{subject}_id")}
    rows = _rows(text, _separator(text.splitlines(), names))
    header = next((index for index, (_, row) in enumerate(rows) if _names_a_key(row, names)), None)
    ids = _without_header(rows, subject) if header is None else _under_header(rows, header, names)
    if not ids:
        raise InputError("--ids-from", "holds no id", "write one id on each line")
    return ids


def check_count(ids: Sequence[Id]) -> None:
    if len(ids) > MOST_IDS:
        raise InputError("weir erase", f"takes {MOST_IDS:,} ids at a time, not {len(ids):,}", "split the list")


def _separator(lines: Sequence[str], names: Collection[str]) -> str:
    """Guess the separator from the header, or else from the widest line. A title or a blank line would mislead."""
    header = next((line for line in lines if _names_a_key(re.split(f'[{_SEPARATORS}"]', line), names)), None)
    if header:
        # Another column's name may hold a separator too, as in `customer_id;Amount, EUR`.
        separators = "".join(each for each in _SEPARATORS if _names_a_key(header.replace('"', "").split(each), names))
    else:
        # With no header, a bar is part of the id, as in `auth0|123`.
        separators = _SEPARATORS.replace("|", "")
    sample = header or max(lines, key=lambda line: sum(map(line.count, separators)), default="")
    try:
        return csv.Sniffer().sniff(sample[:2000], separators).delimiter
    except csv.Error:
        # The file has a single column.
        return ","


def _rows(text: str, separator: str) -> list[Row]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except csv.Error:
        raise InputError("--ids-from", f"is not CSV at line {reader.line_num}", "close its quote") from None
    # Excel may name its separator on the first line.
    return [(line, row) for line, row in rows if "".join(row).strip(_SEPARATORS) and not row[0].startswith("sep=")]


def _simplified(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.lower())


def _names_a_key(cells: Sequence[str], names: Collection[str]) -> bool:
    return any(_simplified(cell) in names for cell in cells)


def _under_header(rows: Sequence[Row], start: int, names: Collection[str]) -> list[Id]:
    header_line, header = rows[start]
    column, *others = (index for index, cell in enumerate(header) if _simplified(cell) in names)
    if others:
        raise InputError("--ids-from", f"names several key columns on line {header_line}", "keep one of them")
    # A title has several words. A single word above the header may be an id, which must not be skipped.
    if above := next((line for line, row in rows[:start] if " " not in " ".join(row).strip()), None):
        raise InputError("--ids-from", f"has a value on line {above}, above its header", "put the header first")
    ids = []
    for line, row in rows[start + 1 :]:
        if any(row[len(header) :]) or not any(row[column : column + 1]):
            raise InputError("--ids-from", f"has no single id under its header on line {line}", "correct that line")
        if row != header:
            ids.append(Id(row[column], f"line {line}"))
    return ids


def _without_header(rows: Sequence[Row], subject: str) -> list[Id]:
    if wide := next((line for line, row in rows if sum(map(bool, row)) > 1), None):
        fix = f"write one id on each line, or add a header that names the column of ids `{subject}_id`"
        raise InputError("--ids-from", f"has several values on line {wide}, and no header that names a key", fix)
    ids = [Id("".join(row), f"line {line}") for line, row in rows]
    return ids[1:] if ids and _simplified(ids[0].text) in ("id", "ids") else ids
