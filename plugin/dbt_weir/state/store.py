"""Where a model's releases live: a schema beside its own, named `<schema>_weir`.

So they follow the table whichever target writes it, and share its database, which is all that one transaction can span.
"""

import re
from hashlib import sha256
from typing import TypeVar

import msgspec
from msgspec import Struct

from dbt_weir.errors import InputError
from dbt_weir.project.model import Node
from dbt_weir.sql.quoting import text_literal
from dbt_weir.warehouses.connection import Connection, Writer
from dbt_weir.warehouses.registry import engine_for

T = TypeVar("T")

SUFFIX = "_weir"
FORMAT = 1
_PART = re.compile(r'"(?:[^"]|"")*"|`(?:[^`]|``)*`|[^."`]+')


class Store(Struct, frozen=True):
    dialect: str
    # Both as SQL, quoted as dbt quotes the model's own. Some warehouses have no database.
    database: str | None
    schema: str

    @property
    def path(self) -> str:
        return f"{self.database}.{self.schema}" if self.database else self.schema

    def relation(self, table: str) -> str:
        """One of our own tables, whose names never need quotes."""
        if not re.fullmatch(r"[a-z][a-z0-9_]*", table):
            raise InputError(self.path, "names a table that weir did not make", "remove that row of its history")
        return f"{self.path}.{table}"

    def text(self, value: str) -> str:
        return text_literal(value, self.dialect)


def store_of(node: Node, adapter: str) -> Store:
    """`node` has a relation: it is not ephemeral."""
    *database, schema, _ = name_parts(node.relations[0])
    quote = schema[-1] if schema[-1] in '"`' else ""
    named = f"{schema.removesuffix(quote)}{SUFFIX}{quote}"
    return Store(engine_for(adapter).dialect.name, ".".join(database) or None, named)


def name_parts(relation: str) -> list[str]:
    """Each with its quotes."""
    return _PART.findall(relation)


def tables_in(connection: Connection, store: Store) -> set[str]:
    """The store's tables and views, in lower case. It is no error if there is no store."""
    wanted = f"lower(table_schema) = lower({store.text(unquoted(store.schema))})"
    listing = "information_schema.tables"
    if store.database and store.dialect == "duckdb":
        wanted += f" and lower(table_catalog) = lower({store.text(unquoted(store.database))})"
    elif store.database:
        listing = f"{store.database}.{listing}"
    return {str(row[0]).lower() for row in connection.query(f"select table_name from {listing} where {wanted}")}


def create_schema(connection: Writer, store: Store) -> None:
    connection.execute(f"create schema if not exists {store.schema if store.dialect == 'postgres' else store.path}")


def table_prefix(purpose: str, model: str) -> str:
    """How the names of one model's tables start. With a release's id they fit PostgreSQL's 63 characters."""
    name = re.sub(r"[^a-z0-9]+", "_", model.split(".", 2)[-1].lower())[:32]
    return f"{purpose}_{name}_{sha256(model.encode()).hexdigest()[:8]}_"


def decoded(record: str | None, shape: type[T], relation: str) -> T:
    """A row's JSON."""
    try:
        return msgspec.json.decode(record or "", type=shape)
    except msgspec.DecodeError as error:
        fix = "upgrade dbt-weir or, if the row was edited, remove it"
        raise InputError(relation, f"has a record that cannot be read: {error}", fix) from None


def unquoted(name: str) -> str:
    return name[1:-1].replace(name[0] * 2, name[0]) if name[0] in '"`' else name
