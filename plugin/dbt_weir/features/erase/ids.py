"""The ids to erase, as typed or from a file. A message names an id's place, never the id."""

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

Row = tuple[int, list[str]]


class Id(Struct, frozen=True):
    text: str
    # "--id 2" or "line 14".
    place: str


def typed_ids(texts: Sequence[str]) -> list[Id]:
    ids = [Id(text.strip(), f"--id number {number}") for number, text in enumerate(texts, 1)]
    if empty := next((one for one in ids if not one.text), None):
        raise InputError(empty.place, "is empty", "give the person's id")
    return ids


def read_text(file: BinaryIO) -> str:
    data = file.read(MOST_BYTES + 1)
    if len(data) > MOST_BYTES:
        raise InputError("--ids-from", f"is larger than {MOST_BYTES // 10**6} MB", "split the file")
    text = data.decode(ENCODING, errors="replace")
    if "\ufffd" in text or "\0" in text:
        raise InputError("--ids-from", "is not UTF-8 text", "save it as CSV UTF-8")
    return text


def listed_ids(text: str, subject: str, keys: Collection[str]) -> list[Id]:
    """One id on each line, or a table whose header names one of the key columns."""
    names = {_word(name) for name in (*keys, subject, f"{subject}_id")}

    def fit(separator: str) -> tuple[int, int]:
        rows = _rows(text, separator, strict=False)
        start = _header(rows, names)
        # With no header, a bar is part of the id, as in `auth0|123`.
        cells = sum(len(row) for _, row in rows) if separator != "|" else 0
        return (0, cells) if start is None else (len(rows[start][1]), 0)

    rows = _rows(text, max(_SEPARATORS, key=fit), strict=True)
    start = _header(rows, names)
    ids = _one_column(rows, f"{subject}_id") if start is None else _under_header(rows, start, names)
    if not ids:
        raise InputError("--ids-from", "holds no id", "write one id on each line")
    return ids


def require_few(ids: Sequence[Id]) -> None:
    if len(ids) > MOST_IDS:
        raise InputError("weir erase", f"takes {MOST_IDS:,} ids at a time, not {len(ids):,}", "split the list")


def _rows(text: str, separator: str, *, strict: bool) -> list[Row]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=strict)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except csv.Error:
        raise InputError("--ids-from", f"is not CSV at line {reader.line_num}", "close its quote") from None
    # Excel may name its separator on the first line.
    return [(line, row) for line, row in rows if "".join(row).strip(_SEPARATORS) and not row[0].startswith("sep=")]


def _word(text: str) -> str:
    return re.sub(r"[\s_-]", "", text.lower())


def _header(rows: Sequence[Row], names: Collection[str]) -> int | None:
    return next((index for index, (_, row) in enumerate(rows) if any(_word(cell) in names for cell in row)), None)


def _under_header(rows: Sequence[Row], start: int, names: Collection[str]) -> list[Id]:
    header_line, header = rows[start]
    columns = [index for index, cell in enumerate(header) if _word(cell) in names]
    if len(columns) > 1:
        raise InputError("--ids-from", f"names several key columns on line {header_line}", "keep one of them")
    # A title has several words. Anything else up there may be an id, which must not be passed over.
    if stray := next((line for line, row in rows[:start] if " " not in " ".join(row).strip()), None):
        raise InputError("--ids-from", f"has a value on line {stray}, above its header", "put the header first")
    ids = []
    for line, row in rows[start + 1 :]:
        if any(row[len(header) :]) or not any(row[columns[0] : columns[0] + 1]):
            raise InputError("--ids-from", f"has no single id under its header on line {line}", "correct that line")
        if row != header:
            ids.append(Id(row[columns[0]], f"line {line}"))
    return ids


def _one_column(rows: Sequence[Row], header: str) -> list[Id]:
    if wide := next((line for line, row in rows if sum(map(bool, row)) > 1), None):
        fix = f"write one id on each line, or head the ids' column `{header}`"
        raise InputError("--ids-from", f"has several values on line {wide}, and no header that names a key", fix)
    ids = [Id(max(row), f"line {line}") for line, row in rows]
    return ids[1:] if ids and _word(ids[0].text) in ("id", "ids") else ids
