"""What differs between engines in keeping a scratch area. The SQL that works in one is the same on all."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path

from msgspec import Struct

from dbt_weir.warehouses.connection import Connection, Session


class ScratchEngine(Struct, frozen=True, kw_only=True):
    # Given a private folder and a unique name, yields the database in which schemas that start with that name may be
    # made. Afterwards they are gone.
    area: Callable[[Session, Path, str], AbstractContextManager[str]]
    # Where the warehouse is a file, that file.
    database_file: Callable[[Connection], Path | None] = lambda session: None
    # A whole number from 0 to below {limit}, which the text {salt} and the values of the {row} decide.
    draw: str
    # What stands for {row} there, given the row's alias and its columns' types.
    row: Callable[[str, Mapping[str, str]], str] = lambda alias, columns: alias
    # The timestamp {moment}, {seconds} later.
    later: str
    # By the type's name as `describe` spells it, in lower case: how far apart two values may be, as a share.
    tolerances: Mapping[str, float]


def scratch_engine(adapter: str) -> ScratchEngine | None:
    from dbt_weir.warehouses.duckdb.scratch import DUCKDB_SCRATCH
    from dbt_weir.warehouses.trino.scratch import TRINO_SCRATCH

    return {"duckdb": DUCKDB_SCRATCH, "trino": TRINO_SCRATCH}.get(adapter)
