"""What the conformance suite needs from an engine. Each file in targets/ has one subclass, named `TARGET`."""

import multiprocessing
import os
import re
import secrets
import signal
import socket
from contextlib import contextmanager, nullcontext
from datetime import date, datetime
from functools import partial
from typing import ClassVar

import pytest

from dbt_weir.warehouses.registry import engine_for
from releasing import weir
from workspace import Workspace


class Target:
    """One test file's place on an engine: a dbt project in `root`, and the schemas whose names start with `schema`."""

    # dbt's name for the adapter.
    adapter: str
    # What comes before a schema's name in `query`, or "" where the connection needs no database.
    database = ""
    quote_mark = '"'
    # The engine's name for each type that the suite uses. An "instant" is a timestamp with a time zone.
    types: ClassVar = {
        "int": "integer",
        "text": "varchar",
        "double": "double",
        "date": "date",
        "timestamp": "timestamp",
        "instant": "timestamp with time zone",
    }
    # dbt config for every model, such as a file format.
    model_config: ClassVar = {}
    # dbt config for an incremental model that replaces rows by their `unique_key`.
    merge_config: ClassVar = {"incremental_strategy": "merge"}
    # What follows the columns in a CREATE TABLE, such as "using iceberg".
    table_options = ""
    # An integer expression that fails for a {text} which is no number, with an error that quotes the text.
    failing_cast = "cast({text} as integer)"

    def __init__(self, root):
        self.space = Workspace(root)
        self.schema = f"test_{secrets.token_hex(4)}"
        self.raw = f"{self.schema}_raw"
        self.engine = engine_for(self.adapter)

    # Every target has these.

    def output(self):
        """Return the target of the dbt profile, whose schema is `self.schema`."""
        raise NotImplementedError

    def query(self, sql):
        """Run and commit one statement with no dbt or weir, and return its rows as a list of tuples."""
        raise NotImplementedError

    def unreachable_output(self):
        """Return `output()` for a server that is not there. `closed_port()` gives a loopback port for it."""
        raise NotImplementedError

    # These have defaults in standard SQL.

    @classmethod
    def serving(cls):
        """Return a context that lasts for the whole test session, such as one that runs a stand-in."""
        return nullcontext()

    def open(self):
        """Prepare for a test file. The project's files do not exist yet."""

    def close(self):
        """Drop all that the test file made."""
        for name in self.schemas():
            if name.startswith(self.schema):
                self.drop_schema(name)

    def schemas(self):
        """Return the names of all schemas, in lower case."""
        return {name.lower() for (name,) in self.query("select schema_name from information_schema.schemata")}

    def tables(self, schema):
        """Return the names of a schema's tables and views, as the catalog spells them."""
        listing = f"select table_name from information_schema.tables where lower(table_schema) = '{schema}'"
        return {name for (name,) in self.query(listing)}

    def create_schema(self, schema):
        self.query(f"create schema {self.qualified(schema)}")

    def drop_schema(self, schema):
        self.query(f"drop schema {self.qualified(schema)} cascade")

    def qualified(self, *parts):
        return ".".join(filter(None, (self.database, *parts)))

    def quote(self, name):
        return self.quote_mark + name.replace(self.quote_mark, self.quote_mark * 2) + self.quote_mark

    def literal(self, value):
        if value is None:
            return "null"
        if isinstance(value, datetime):
            return f"cast('{value}' as {self.types['instant' if value.tzinfo else 'timestamp']})"
        if isinstance(value, date):
            return f"date '{value}'"
        return self.engine.literal(value) if isinstance(value, str) else repr(value)

    def partition_config(self, column):
        """Return the dbt config that partitions a model by a date column."""
        return {}

    def microbatch_config(self, column):
        """Return the dbt config that a daily microbatch model needs here, given its date column. Its key is `id`."""
        return self.partition_config(column)

    def in_time_zone(self, output, zone):
        """Return a profile's target whose sessions use this time zone, where a profile can say so."""
        return output

    def reconnect(self):
        """Undo `cut_connections`, if that also refuses new connections."""

    def stored_text(self):
        """Return all that the storage of this target's tables holds, old versions included, or None if unknown."""
        return

    # A target that has one of these also runs the tests that need it.

    # A context manager, `read_only(self)`. Inside it, the role of `output()` may read the schemas that exist, and may
    # neither change their tables nor create a schema. The suite writes the profile again on entering and on leaving.
    read_only = None
    # A function, `cut_connections(self)`, which drops every connection that dbt and weir have open.
    cut_connections = None

    # Running dbt and weir. The defaults run them in this process.

    def dbt(self, *args):
        """Return a `workspace.DbtRun`."""
        return self.space.dbt(*args)

    def weir(self, *args):
        """Return a `releasing.Done`."""
        return weir(self.space, *args)

    def killed(self, program, args, patterns):
        """Run "dbt" or "weir" in a process that gets SIGKILL after statements that match `patterns`, in this order."""
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["dbt.cli.main", f"dbt.adapters.{self.adapter}", "dbt_weir.dbt_plugin.build"])
        process = context.Process(target=_run_until, args=(self.space, dict(os.environ), program, args, patterns))
        process.start()
        process.join()
        assert process.exitcode == -signal.SIGKILL, f"it never ran {patterns}"


@contextmanager
def after_statements(patterns, action):
    """Call `action` once, when this process has run statements that match `patterns`, in this order."""
    from dbt.adapters.base import BaseAdapter

    from dbt_weir.bridge.connection import OwnConnection

    waiting = list(patterns)

    def watched(send):
        def send_and_watch(sender, sql, *rest, **named):
            result = send(sender, sql, *rest, **named)
            if waiting and re.search(waiting[0], sql, re.IGNORECASE | re.DOTALL):
                waiting.pop(0)
                if not waiting:
                    action()
            return result

        return send_and_watch

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(BaseAdapter, "execute", watched(BaseAdapter.execute))
        patch.setattr(OwnConnection, "unlogged", watched(OwnConnection.unlogged))
        yield
    assert not waiting, f"it never ran {waiting}"


def closed_port():
    """Return a loopback port on which nothing listens."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _run_until(space, environment, program, args, patterns):
    os.environ.update(environment)
    with after_statements(patterns, partial(os.kill, os.getpid(), signal.SIGKILL)):
        space.dbt(*args) if program == "dbt" else weir(space, *args)
