from contextlib import contextmanager
from typing import ClassVar

from conformance.target import Target, closed_port
from engines import create_database, drop_database, postgres_query


class Postgres(Target):
    """Each test file has a database of its own."""

    adapter = "postgres"
    types: ClassVar = {**Target.types, "double": "double precision"}

    def open(self):
        self._login = create_database()
        self._role = self._login["user"]

    def close(self):
        drop_database(self._login)

    def output(self):
        login = {**self._login, "user": self._role, "password": ""}
        return {"type": "postgres", "schema": self.schema, "threads": 2, "retries": 0, **login}

    def unreachable_output(self):
        return {**self.output(), "port": closed_port()}

    def query(self, sql):
        return postgres_query(self._login, sql)

    def microbatch_config(self, column):
        return {"unique_key": "id"}

    def in_time_zone(self, output, zone):
        """A profile cannot name a time zone, but a role can have one."""
        role = f"{self._login['dbname']}_{zone.rpartition('/')[2].lower()}"
        self.query(f"create role {role} superuser login; alter role {role} set timezone = '{zone}'")
        return {**output, "user": role}

    def stored_text(self):
        self.query("checkpoint")
        files = "select pg_read_binary_file(pg_relation_filepath(oid)) from pg_class"
        rows = self.query(f"{files} where oid >= 16384 and pg_relation_filepath(oid) is not null")
        return b"".join(contents for (contents,) in rows).decode("latin-1")

    @contextmanager
    def read_only(self):
        owner, self._role = self._role, f"{self._login['dbname']}_reader"
        self.query(f"create role {self._role} login in role pg_read_all_data")
        try:
            yield
        finally:
            self._role = owner

    def cut_connections(self):
        others = "pg_stat_activity where datname = current_database() and pid <> pg_backend_pid()"
        self.query(f"select pg_terminate_backend(pid, 5000) from {others}")


TARGET = Postgres
