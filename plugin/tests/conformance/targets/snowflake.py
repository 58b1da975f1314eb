import os
from contextlib import contextmanager
from typing import ClassVar

import pytest
import requests
import snowflake.connector

from conformance.target import Target, closed_port

PORT = int(os.environ.get("SNOWFLAKE_PORT", "18443"))
# The stand-in accepts any login. With no time for it, the client does not look for a cloud's metadata service.
LOGIN = {
    "account": "standin",
    "user": "anyone",
    "password": "unused",
    "host": "127.0.0.1",
    "port": PORT,
    "protocol": "http",
    "database": "shop",
    "platform_detection_timeout_seconds": 0.0,
}


class Snowflake(Target):
    adapter = "snowflake"
    database = "shop"
    types: ClassVar = {**Target.types, "timestamp": "timestamp_ntz", "instant": "timestamp_tz"}
    role = "builder"

    @classmethod
    @contextmanager
    def serving(cls):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("SNOWFLAKE_DISABLE_PLATFORM_DETECTION", "true")
            patch.setenv("NO_PROXY", "127.0.0.1")
            patch.setenv("no_proxy", "127.0.0.1")
            yield

    def open(self):
        settings = {"CLIENT_TELEMETRY_ENABLED": False}
        self._connection = snowflake.connector.connect(**LOGIN, role="tester", session_parameters=settings)

    def close(self):
        super().close()
        self._connection.close()

    def output(self):
        return {"type": "snowflake", **LOGIN, "role": self.role, "schema": self.schema, "threads": 2}

    def unreachable_output(self):
        return {**self.output(), "port": closed_port(), "connect_retries": 0}

    def query(self, sql):
        return self._connection.cursor().execute(sql).fetchall()

    def schemas(self):
        return {row[1].lower() for row in self.query(f"show terse schemas in database {self.database}")}

    def tables(self, schema):
        return {row[1] for row in self.query(f"show terse objects in schema {self.qualified(schema)}")}

    @contextmanager
    def read_only(self):
        self.role = "reader"
        try:
            yield
        finally:
            del self.role

    def cut_connections(self):
        requests.post(f"http://127.0.0.1:{PORT}/end-sessions-of-dbt", timeout=10).raise_for_status()


TARGET = Snowflake
