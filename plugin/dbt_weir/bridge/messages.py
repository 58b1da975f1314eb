"""How weir writes to dbt's log and raises errors inside dbt."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dbt_common.events.base_types import EventLevel
from dbt_common.events.functions import fire_event
from dbt_common.events.types import Note
from dbt_common.exceptions import DbtRuntimeError

from dbt_weir.errors import InputError
from dbt_weir.warehouses.errors import CONNECTION_LOST, is_lost, without_data


class WeirError(DbtRuntimeError):
    """Stops a model or a command. dbt prints it as `Weir Error`."""

    @property
    def type(self) -> str:
        return "Weir"

    def process_stack(self) -> list[str]:
        return []


def say(message: str, *, error: bool = False) -> None:
    """Log a message. It is never a warning, which --warn-error would turn into a failure."""
    fire_event(Note(msg=f"weir: {message}"), EventLevel.ERROR if error else EventLevel.INFO)


@contextmanager
def never_failing(consequence: str) -> Iterator[None]:
    """Log an error in the block, and let dbt's command go on."""
    try:
        yield
    except (InputError, OSError) as error:
        say(f"{consequence}: {error}")
    except Exception as error:
        say(f"{consequence}: {describe_crash(error)}")


def describe_crash(error: Exception) -> str:
    """Return one line that quotes no data, and write the traceback to dbt's debug log."""
    if is_lost(error):
        return CONNECTION_LOST
    fire_event(Note(msg="".join(traceback.format_exception(error))), EventLevel.DEBUG)
    frame = traceback.extract_tb(error.__traceback__)[-1]
    detail = without_data(str(error)) if isinstance(error, DbtRuntimeError) else str(error).partition("\n")[0][:200]
    return f"weir crashed at {Path(frame.filename).name}:{frame.lineno} with {type(error).__name__}: {detail}"
