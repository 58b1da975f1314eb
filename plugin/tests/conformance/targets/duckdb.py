from contextlib import contextmanager

import duckdb

from conformance.target import Target


class DuckDB(Target):
    adapter = "duckdb"
    _access = "read_write"

    def output(self):
        place = {"path": "warehouse.duckdb", "schema": self.schema}
        return {"type": "duckdb", "threads": 2, "config_options": {"access_mode": self._access}, **place}

    def in_time_zone(self, output, zone):
        return {**output, "settings": {"TimeZone": zone}}

    def unreachable_output(self):
        return {**self.output(), "path": "unmounted/warehouse.duckdb"}

    def query(self, sql):
        with duckdb.connect(self.space.root / "warehouse.duckdb") as connection:
            return connection.execute(sql).fetchall()

    def stored_text(self):
        return "".join(path.read_text("latin-1") for path in self.space.root.glob("warehouse.duckdb*"))

    @contextmanager
    def read_only(self):
        self._access = "read_only"
        try:
            yield
        finally:
            del self._access

    def close(self):
        """The database file goes with the test's folder."""


TARGET = DuckDB
