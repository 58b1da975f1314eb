"""An append-only warehouse table of one struct.

Rows are only ever added, because an insert is the one write that cannot conflict with another process.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Struct

from dbt_weir.errors import InputError, check_format
from dbt_weir.state.store import Store
from dbt_weir.warehouses.connection import Connection, Writer

T = TypeVar("T", bound=Struct)
# Turns the fields of a record in one format into those of the next format.
Migration = Callable[[dict[str, Any]], dict[str, Any]]

_JSON_COLUMN = "record"
# Trino and BigQuery accept a statement of up to a million characters.
_MOST_CHARACTERS = 400_000


class RecordLog(Generic[T]):
    """Describes one table. Each method is given the store (the schema) in which to find it.

    With `lookup`, a record is stored as JSON in the column `record`, and `lookup` maps each further column to the field
    that it repeats for queries. Such a record may gain a field that has a default, with no new format.
    Without `lookup`, each field is a column of the same name, and must be a `str`, an `int`, or a container, which is
    stored as JSON.

    Every row also has a `format_version`, which is 1 plus the number of `migrations`. An older row is migrated as it
    is read and is never rewritten, so a migration cannot change the table's columns.
    """

    def __init__(
        self,
        name: str,
        record_type: type[T],
        *,
        lookup: Mapping[str, str] | None = None,
        migrations: Sequence[Migration] = (),
    ) -> None:
        self.name, self.version = name, 1 + len(migrations)
        self._record_type, self._migrations = record_type, migrations
        fields = msgspec.structs.fields(record_type)
        types = {field.name: field.type for field in fields}
        self._is_json = lookup is not None
        # By column, the field that it holds and that field's type.
        self._fields = {field.encode_name: field.name for field in fields} if lookup is None else lookup
        self._types = {column: types[field] for column, field in self._fields.items()}
        if self._is_json:
            self._types[_JSON_COLUMN] = record_type

    def exists(self, connection: Connection, store: Store) -> bool:
        return self.name in store.tables(connection)

    def create(self, connection: Writer, store: Store) -> None:
        """Create the table and its schema, unless they exist. Two of these at once may conflict."""
        existing = store.tables(connection)
        if not existing:
            store.engine.create_schema(connection, store.schema)
        if self.name not in existing:
            text = store.engine.type_name("text")
            columns = ", ".join(f"{name} {'bigint' if kind is int else text}" for name, kind in self._types.items())
            table = store.relation(self.name)
            options = store.engine.table_options(connection, store.schema)
            connection.execute(f"create table if not exists {table} (format_version integer, {columns}){options}")

    def append(self, connection: Writer, store: Store, *records: T, atomic: bool = False) -> None:
        """Add records to a table that exists. With `atomic` they go in one statement, however long it is."""
        rows = [self._row(store, record) for record in records]
        insert = f"insert into {store.relation(self.name)} (format_version, {', '.join(self._types)}) values "
        for batch in _batches(rows, float("inf") if atomic else _MOST_CHARACTERS):
            connection.execute(insert + ", ".join(batch))

    def read(self, connection: Connection, store: Store, **equal_to: str) -> list[T]:
        """Return, in no order, the records whose columns have these values. A missing table has no records."""
        if not self.exists(connection, store):
            return []
        conditions = " and ".join(f"{column} = {store.text(value)}" for column, value in equal_to.items())
        return self.select(connection, store, conditions and f"where {conditions}")

    def select(self, connection: Connection, store: Store, clauses: str = "") -> list[T]:
        """Return records from a table that exists. `clauses` is the SQL that follows the table's name."""
        columns = _JSON_COLUMN if self._is_json else ", ".join(self._types)
        rows = connection.query(f"select format_version, {columns} from {store.relation(self.name)} {clauses}")
        return [self._record(store, version, values) for version, *values in rows]

    def check_version(self, store: Store, version: int | None) -> None:
        """Raise InputError for a format that this release cannot read. `read` and `select` call it for every row."""
        check_format(store.relation(self.name), version or 0, self.version)

    def _row(self, store: Store, record: T) -> str:
        values = [msgspec.to_builtins(getattr(record, field)) for field in self._fields.values()]
        literals = [_literal(store, value) for value in ([*values, record] if self._is_json else values)]
        return f"({self.version}, {', '.join(literals)})"

    def _record(self, store: Store, version: int, values: Sequence[Any]) -> T:
        self.check_version(store, version)
        try:
            if self._is_json:
                fields = msgspec.json.decode(values[0] or "", type=dict)
            else:
                stored = zip(self._types.items(), values, strict=True)
                fields = {name: _value(value, kind) for (name, kind), value in stored}
            for migrate in self._migrations[int(version) - 1 :]:
                fields = migrate(fields)
            return msgspec.convert(fields, self._record_type)
        except msgspec.DecodeError as error:
            fix = "upgrade dbt-weir or, if the row was edited, remove it"
            raise InputError(store.relation(self.name), f"has a record that cannot be read: {error}", fix) from None


def _literal(store: Store, value: object) -> str:
    if type(value) is int:
        return str(value)
    return store.text(value if isinstance(value, str) else msgspec.json.encode(value).decode())


def _value(stored: Any, kind: object) -> object:
    if stored is None or kind is str:
        return stored
    # Some drivers return a Decimal for any integer.
    return int(stored) if kind is int else msgspec.json.decode(stored)


def _batches(rows: Sequence[str], most_characters: float) -> Iterator[list[str]]:
    batch: list[str] = []
    size = 0
    for row in rows:
        if batch and size + len(row) > most_characters:
            yield batch
            batch, size = [], 0
        batch.append(row)
        size += len(row)
    if batch:
        yield batch
