"""The schema in which weir keeps its own tables. It lies beside the model's schema, and is named `<schema>_weir`.

So a model's records follow its table whichever target writes it. They are also in the table's database, which is all
that one transaction can span.
"""

import re
from hashlib import sha256

from msgspec import Struct

from dbt_weir.errors import InputError
from dbt_weir.project.model import Node
from dbt_weir.warehouses.connection import Connection
from dbt_weir.warehouses.engine import Engine
from dbt_weir.warehouses.registry import engine_for
from dbt_weir.warehouses.relation import STORE_SUFFIX, Relation, Schema

SUFFIX = STORE_SUFFIX


class Store(Struct, frozen=True):
    engine: Engine
    schema: Schema

    def relation(self, table: str) -> Relation:
        """The name of a kept copy comes from a row in the warehouse, so every name is checked."""
        if not re.fullmatch(r"[a-z][a-z0-9_]*", table):
            raise InputError(self.schema, "names a table that weir did not make", "remove that row of its history")
        return self.schema.table(table)

    def text(self, value: str) -> str:
        return self.engine.literal(value)

    def tables(self, connection: Connection) -> set[str]:
        """Return the names of its tables and views, in lower case. A store that does not exist yet has none."""
        return self.engine.table_names(connection, self.schema)


def store_beside(engine: Engine, schema: Schema) -> Store:
    return Store(engine, schema.renamed(schema.name + SUFFIX))


def store_of(node: Node, adapter: str) -> Store:
    """Return the store of a model, a seed or a snapshot. An ephemeral model has none."""
    return store_beside(engine_for(adapter), Relation.parse(node.relations[0]).parent)


def table_prefix(purpose: str, model: str) -> str:
    """Return how the names of one model's tables start. With a release's id they fit PostgreSQL's 63 characters."""
    name = re.sub(r"[^a-z0-9]+", "_", model.split(".", 2)[-1].lower())[:32]
    return f"{purpose}_{name}_{sha256(model.encode()).hexdigest()[:8]}_"
