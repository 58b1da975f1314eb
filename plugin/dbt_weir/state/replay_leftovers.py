"""Finds the scratch areas that killed replays have left. They hold copies of the sources."""

import re
import secrets
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path

from msgspec import Struct

from dbt_weir.state.work_folder import remove_abandoned
from dbt_weir.warehouses.connection import Connection, QueryError, Writer
from dbt_weir.warehouses.quoting import quoted
from dbt_weir.warehouses.scratch import scratch_engine

_PREFIX = "weir_replay_"
# Its target's tag, when it began, and a random part. An older weir wrote only the last.
_NAME = re.compile(rf"({_PREFIX}(?:([0-9a-f]{{6}})([0-9a-f]{{8}}))?[0-9a-f]{{8}})_\w+")
# No replay runs this long. Nothing else tells a running one's schemas from a killed one's.
_LONGEST_SECONDS = 24 * 3600


class Leftover(Struct, frozen=True):
    name: str
    # Whether a replay of this target made it.
    is_own: bool
    # Each with its database.
    schemas: Sequence[tuple[str, str]] = ()
    began: int = 0
    # Beside a database file, a link to the replay's folder, which is in whichever temporary folder that command had.
    link: Path | None = None


def _tag(session: Connection) -> str:
    return sha256(str(session.query("select current_schema")[0][0]).lower().encode()).hexdigest()[:6]


def _database_file(session: Connection, adapter: str) -> Path | None:
    engine = scratch_engine(adapter)
    return engine.database_file(session) if engine else None


def find_leftovers(session: Connection, adapter: str) -> Iterator[Leftover]:
    """Running replays are among them."""
    if file := _database_file(session, adapter):
        links = (path for path in file.parent.iterdir() if path.name.startswith(f"{file.name}.{_PREFIX}"))
        yield from (Leftover(str(link.readlink()), is_own=True, link=link) for link in links if link.is_symlink())
    schemas = defaultdict(list)
    for database, schema in session.query("select catalog_name, schema_name from information_schema.schemata"):
        if match := _NAME.fullmatch(schema):
            schemas[match.groups()].append((database.lower(), schema))
    for (name, tag, began), found in schemas.items():
        yield Leftover(name, tag == _tag(session), found, int(began or "0", 16))


def remove(session: Writer, area: Leftover) -> None:
    """Raise OSError for a folder that is still in use."""
    for _, schema in area.schemas:
        session.execute(f"drop schema if exists {quoted(schema)} cascade")
    if area.link:
        remove_abandoned(area.link.readlink())
        area.link.unlink(missing_ok=True)


@contextmanager
def traceable(session: Writer, adapter: str, folder: Path) -> Iterator[str]:
    """Clear away what this target's killed replays left. Yield a name by which this one can be found."""
    now = int(time.time())
    for area in find_leftovers(session, adapter):
        if area.is_own and now - area.began > _LONGEST_SECONDS:
            with suppress(OSError, QueryError):
                remove(session, area)
    name = f"{_PREFIX}{_tag(session)}{now:08x}{secrets.token_hex(4)}"
    file = _database_file(session, adapter)
    link = file.with_name(f"{file.name}.{name}") if file else None
    # Where the database's folder cannot be written, nobody can be erased from it either.
    with suppress(OSError):
        if link:
            link.symlink_to(folder)
    try:
        yield name
    finally:
        if link and link.is_symlink():
            link.unlink()
