"""The copies that are no table of the project's: what killed replays left, and a database file's old bytes."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from dbt_weir.features.erase.catalog import read_catalog
from dbt_weir.features.erase.treatment import Place
from dbt_weir.state.erasures.receipts import Action, Copy, Step
from dbt_weir.state.erasures.suppression_list import Finder
from dbt_weir.state.replay_leftovers import Leftover, find_leftovers, remove
from dbt_weir.warehouses.connection import QueryError, Writer
from dbt_weir.warehouses.quoting import quoted


def replay_steps(
    connection: Writer, adapter: str, finder: Finder, places: Sequence[Place], *, apply: bool
) -> Iterator[Step]:
    """This target's scratch areas go. So does another's that has one of the ids, since it copied the same sources."""
    keys = {key.lower() for place in places for key in place.keys}

    def holds_them(area: Leftover) -> bool:
        catalog = read_catalog(connection, finder.engine, area.schemas)
        for listed in (listed for listed in catalog.relations.values() if not listed.is_view):
            columns = [quoted(field.name) for name, field in listed.fields.items() if name in keys]
            if columns and connection.query(f"select 1 from {listed.sql} where {finder.erased(columns)} limit 1"):
                return True
        return bool(catalog.errors)

    for area in find_leftovers(connection, adapter):
        step = Step(node=None, name=area.name, relation=area.name, kind=Copy.REPLAY, action=Action.DROP)
        try:
            if not (area.is_own or holds_them(area)):
                continue
            if apply:
                remove(connection, area)
        except (QueryError, OSError) as error:
            fix = "let the replay finish, or remove what it left, then run this again"
            step = replace(step, left=f"a replay copied the sources here, and it was not removed: {error}", help=fix)
        yield step


def rewrite_steps(connection: Writer, finder: Finder, places: Sequence[Place]) -> Iterator[Step]:
    databases = {place.listed.name[0] for place in places if place.listed}
    for database, file, why_not in finder.engine.rewrite_files(connection, databases):
        step = Step(node=None, name=file, relation=database, kind=Copy.DATABASE_FILE, action=Action.REBUILD)
        cause = f"the bytes of the erased rows are still in it, since it could not be written anew: {why_not}"
        fix = "fix that, leave room beside the file for a copy of it, and run this again"
        yield replace(step, left=cause, help=fix) if why_not else step
