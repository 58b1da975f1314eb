"""Says what went wrong in a warehouse without quoting data, since an error's text may hold a row's values.

dbt's results do not say which adapter raised an error, so a message is tried against every engine's patterns.
"""

import re

from dbt_weir.errors import InputError
from dbt_weir.warehouses.engine import TEXT_LEFT_OUT, Engine
from dbt_weir.warehouses.registry import ENGINES, engine_for

CONNECTION_LOST = "the connection was refused or lost"
RECONNECT = "make `dbt debug` succeed, and run this again"

_DBT_HEADING = re.compile(r"(?:Runtime|Database|Compilation) Error(?: in .*)?")
# A template's error, which names a variable.
_UNDEFINED = re.compile(r"'\w+' is undefined")
_ERROR_KIND = re.compile(r"(?:[A-Z][A-Za-z]* ){1,2}Error(?=:)")


def without_data(message: str) -> str:
    lines = [line.strip() for line in message.splitlines()]
    start = next((index for index, line in enumerate(lines) if line and not _DBT_HEADING.fullmatch(line)), None)
    first = "" if start is None else lines[start]
    if first == CONNECTION_LOST or _UNDEFINED.match(first):
        return first[:200]
    for engine in _engines():
        if engine.lost_connection_errors and re.match(engine.lost_connection_errors, first):
            return CONNECTION_LOST
        if safe := engine.safe_error("\n".join(lines[start:])):
            return safe[:200]
    kind = _ERROR_KIND.match(first)
    return f"{kind[0] if kind else 'an error'} {TEXT_LEFT_OUT}"


def is_lost(error: object) -> bool:
    """Whether the warehouse gave no answer, as its driver says or as one of weir's own errors repeats."""
    message = str(error).lstrip()
    return CONNECTION_LOST in (message if message.startswith("Weir Error") else without_data(message))


def unreachable(error: object) -> InputError | None:
    """Return the error to show for a lost connection or a locked database. Neither is a model's fault."""
    if is_lost(error):
        return InputError("the warehouse", CONNECTION_LOST, RECONNECT)
    return next(filter(None, (engine.locked_error(str(error)) for engine in _engines())), None)


def _engines() -> list[Engine]:
    return [engine_for(name) for name in ENGINES]
