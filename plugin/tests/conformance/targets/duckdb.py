import duckdb

from conformance.target import Target


class DuckDB(Target):
    adapter = "duckdb"

    def output(self):
        return {"type": "duckdb", "path": "warehouse.duckdb", "schema": self.schema, "threads": 2}

    def unreachable_output(self):
        return {**self.output(), "path": "unmounted/warehouse.duckdb"}

    def query(self, sql):
        with duckdb.connect(self.space.root / "warehouse.duckdb") as connection:
            return connection.execute(sql).fetchall()

    def close(self):
        """The database file goes with the test's folder."""


TARGET = DuckDB
