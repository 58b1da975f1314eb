"""The cluster that `make trino` starts, and projects that build on it in schemas of their own."""

import os
import secrets
from contextlib import contextmanager

from dbt_weir.warehouses.connection import QueryError
from dbt_weir.warehouses.errors import without_data
from workspace import ROOT


class Trino:
    """A Connection, which notes each statement and the bytes that the last one read."""

    def __init__(self, schema):
        import trino

        port = int(os.environ.get("TRINO_PORT", "18080"))
        self.schema, self.statements, self.read = schema, [], 0
        self._refusal = trino.exceptions.TrinoQueryError
        self._cursor = trino.dbapi.connect(
            host="127.0.0.1", port=port, user="weir", catalog="iceberg", schema=schema, timezone="UTC"
        ).cursor()

    def query(self, sql):
        self.statements.append(sql)
        try:
            rows = self._cursor.execute(sql).fetchall()
        except self._refusal as error:
            raise QueryError(without_data(str(error))) from error
        self.read = self._cursor.stats["physicalInputBytes"]
        return [tuple(row) for row in rows]

    def run(self, script):
        for statement in filter(str.strip, script.split(";\n")):
            self.query(statement)

    def schemas(self, prefix):
        return [name for (name,) in self.query("show schemas") if name.startswith(prefix)]

    def commits(self, table):
        """Every state that a reader could have seen, oldest first."""
        return [row[0] for row in self.query(f'select snapshot_id from "{table}$history" order by made_current_at')]

    def profiles(self, name="insurer"):
        """The project's own, but for the schema."""
        text = (ROOT / "profiles.yml").read_text().replace("insurer:", f"{name}:")
        return text.replace("schema: main", f"schema: {self.schema}").replace("target: duckdb", "target: trino")


@contextmanager
def own_schema():
    trino = Trino(f"test_{secrets.token_hex(4)}")
    trino.query(f"create schema {trino.schema}")
    try:
        yield trino
    finally:
        for schema in trino.schemas(trino.schema):
            trino.query(f'drop schema "{schema}" cascade')
