"""One small project on DuckDB, on the server that scripts/postgres starts, or on the Trino cluster."""

import os
import secrets
from collections.abc import Callable
from contextlib import closing, contextmanager
from dataclasses import dataclass

import pytest

from cluster import own_schema
from dbt_weir.state.releases.history import read_history
from dbt_weir.state.store import Store
from gated import store_named
from workspace import Workspace

POSTGRES = pytest.param("postgres", marks=pytest.mark.postgres)
TRINO = pytest.param("trino", marks=pytest.mark.trino)
POLICY = (
    "enforce: everywhere\nrules: {rerun: 'off', partition: 'off'}\ngate: {select: ['*'], exclude: ['tag:ungated']}\n"
)


@dataclass(frozen=True)
class Site:
    engine: str
    space: Workspace
    # Names with no schema are in the models' own.
    query: Callable
    store: Store

    def dbt(self, *args, **variables):
        return self.space.dbt(*args, "--vars", repr(variables))

    def relations(self):
        return self.store.engine.table_names(
            self, self.store.schema.renamed(self.store.schema.name.removesuffix("_weir"))
        )

    def copies(self):
        return {name for name in self.store.tables(self) if name.startswith(("stage_", "kept_"))}

    def contents(self):
        return {name: sorted(self.query(f"select * from {name}"), key=repr) for name in self.relations()}

    def history(self, name):
        return read_history(self, self.store, f"{'snapshot' if name.startswith('snap') else 'model'}.tiny.{name}")


@contextmanager
def site(engine, root, files):
    policy = (
        POLICY
        if any("ungated" in text for text in files.values())
        else POLICY.replace(", exclude: ['tag:ungated']", "")
    )
    space = Workspace.tiny(root, files, policy)
    if engine == "duckdb":
        yield Site(engine, space, space.query, store_named(engine, "warehouse", "main_weir"))
    elif engine == "trino":
        with own_schema() as trino:
            space.write({"profiles.yml": trino.profiles("tiny")})
            yield Site(engine, space, trino.query, store_named(engine, "iceberg", f"{trino.schema}_weir"))
    else:
        with own_database() as login:
            output = {"type": "postgres", "schema": "public", "password": "", "threads": 4, **login}
            space.write({"profiles.yml": repr({"tiny": {"target": "dev", "outputs": {"dev": output}}})})
            yield Site(
                engine,
                space,
                lambda sql: postgres_query(login, sql),
                store_named(engine, login["dbname"], "public_weir"),
            )


_SERVER = {
    "host": "127.0.0.1",
    "port": int(os.environ.get("POSTGRES_PORT", "15432")),
    "user": "weir",
    "dbname": "postgres",
}


def create_database(options=""):
    """Return the login for a new database on the PostgreSQL server."""
    name = f"test_{secrets.token_hex(4)}"
    postgres_query(_SERVER, f"create database {name} {options}")
    return {**_SERVER, "dbname": name}


def drop_database(login):
    """The roles whose names start with the database's go too."""
    postgres_query(_SERVER, f"drop database {login['dbname']} with (force)")
    for (role,) in postgres_query(_SERVER, f"select rolname from pg_roles where rolname like '{login['dbname']}%'"):
        postgres_query(_SERVER, f"drop role {role}")


@contextmanager
def own_database(options=""):
    login = create_database(options)
    try:
        yield login
    finally:
        drop_database(login)


def postgres_query(login, sql):
    import psycopg2

    with closing(psycopg2.connect(**login)) as connection:
        connection.autocommit = True
        cursor = connection.cursor()
        cursor.execute(sql)
        return cursor.fetchall() if cursor.description else []
