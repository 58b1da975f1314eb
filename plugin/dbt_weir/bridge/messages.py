"""How weir speaks inside dbt."""

import traceback
from pathlib import Path

from dbt_common.events.base_types import EventLevel
from dbt_common.events.functions import fire_event
from dbt_common.events.types import Note
from dbt_common.exceptions import DbtRuntimeError

from dbt_weir.warehouses.errors import CONNECTION_LOST, is_lost, without_data


class WeirError(DbtRuntimeError):
    """Stops a model or a command. dbt prints it as `Weir Error`."""

    @property
    def type(self) -> str:
        return "Weir"

    def process_stack(self) -> list[str]:
        return []


def say(message: str, *, error: bool = False) -> None:
    """Never at the level of a warning, which --warn-error can turn into a failure."""
    fire_event(Note(msg=f"weir: {message}"), EventLevel.ERROR if error else EventLevel.INFO)


def describe_crash(error: Exception) -> str:
    if is_lost(error):
        return CONNECTION_LOST
    fire_event(Note(msg="".join(traceback.format_exception(error))), EventLevel.DEBUG)
    frame = traceback.extract_tb(error.__traceback__)[-1]
    detail = without_data(str(error)) if isinstance(error, DbtRuntimeError) else str(error).partition("\n")[0][:200]
    return f"weir crashed at {Path(frame.filename).name}:{frame.lineno} with {type(error).__name__}: {detail}"
