"""On Trino the scratch area is a set of schemas in the target's own catalog."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from dbt_weir.warehouses.connection import Session
from dbt_weir.warehouses.quoting import literal, quoted
from dbt_weir.warehouses.scratch import ScratchEngine


@contextmanager
def _area(session: Session, folder: Path, name: str) -> Iterator[str]:
    [(catalog,)] = session.query("select current_catalog")
    try:
        yield catalog
    finally:
        listing = f"select schema_name from {quoted(catalog)}.information_schema.schemata"
        for (schema,) in session.query(f"{listing} where starts_with(schema_name, {literal(f'{name}_')})"):
            session.execute(f"drop schema {quoted(catalog, schema)} cascade")


def _row_text(alias: str, columns: Mapping[str, str]) -> str:
    """Trino has no text for a whole row, or for a nested value. Rows that differ only in those draw alike."""
    plain = (name for name, kind in columns.items() if not kind.startswith(("array", "map", "row", "varbinary")))
    texts = ", ".join(f"cast({alias}.{quoted(name)} as varchar)" for name in plain)
    return f"array_join(array[{texts}], '|', '')"


TRINO_SCRATCH = ScratchEngine(
    area=_area,
    draw="from_base(substr(to_hex(md5(to_utf8({salt} || {row}))), 1, 15), 16) % {limit}",
    row=_row_text,
    # The coalesce makes a timestamp of a date, and leaves a time zone on.
    later="date_add('second', {seconds}, coalesce({moment}, cast(null as timestamp(6))))",
    tolerances={"double": 1e-9, "real": 1e-6},
)
