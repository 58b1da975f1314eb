"""CSV that a spreadsheet shows as text, whatever the names in it."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence

from dbt_weir.reports.terminal import safe

# Where a formula can start: at the cell's beginning, and after a semicolon where that is the separator.
_FORMULA = re.compile(r"""(^|;)(?=[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20])""")


def to_csv(fields: Sequence[str], rows: Iterable[Mapping[str, object]]) -> bytes:
    """The result starts with a byte-order mark, without which Excel does not read UTF-8."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(fields)
    writer.writerows([_cell(row.get(field)) for field in fields] for row in rows)
    return text.getvalue().encode("utf-8-sig")


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else _FORMULA.sub(r"\1'", safe(str(value)))
