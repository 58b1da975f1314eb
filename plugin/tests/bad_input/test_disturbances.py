"""A locked file, a lost connection and Ctrl-C each end with a message and their own exit code, and change nothing."""

import os
import re
import signal
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress

import pytest

from cluster import own_schema
from dbt_weir.cli.main import INTERRUPTED
from dbt_weir.warehouses.errors import CONNECTION_LOST, without_data
from releasing import FIRST, SALES, STAGING, amounts, attempts, build, shop, weir
from workspace import Workspace

BACKFILL = ("backfill", "--select", "sales", "--start", "2026-01-02", "--end", "2026-01-03", "--restate")
# Each warehouse command, and a statement in the middle of its work.
COMMANDS = {
    "status": (("status",), "release_history"),
    "history": (("history", "sales"), "release_history"),
    "rejected": (("rejected", "sales"), "release_history"),
    "rollback": (("rollback", "sales"), r'insert into \S+"sales"|create or replace table|merge into'),
    "backfill": (BACKFILL, r'delete from \S+"sales"|create table \S+stage_'),
    "try": (("try", "--select", "sales"), "dbt_internal_test"),
    "replay": (("replay", "--deliveries", "2"), "merge into"),
    "compare": (("compare", "dev", "twin"), r'from \S+"sales"'),
    "scan": (("pii", "--scan"), r'from \S+"sales"'),
}
SECOND = FIRST | {5: 55}
HOLDER = "import duckdb, sys; held = duckdb.connect('warehouse.duckdb'); print(flush=True); sys.stdin.read()"


def says_only(done, code, words):
    assert (done.code, done.out) == (code, ""), done.out + done.err
    assert words in done.err
    assert "Traceback" not in done.err


@pytest.fixture(scope="module")
def space(tmp_path_factory):
    """At its second release, with changes in the source that any write would show."""
    space = shop(tmp_path_factory.mktemp("disturbed") / "shop")
    space.edit("models/shop.yml", "[{name: sales}]", "[{name: sales, config: {loaded_at_field: sold_on}}]")
    space.edit("profiles.yml", "    prod:", "    twin: {type: duckdb, path: warehouse.duckdb}\n    prod:")
    space.query("update raw.sales set amount = 55 where id = 5")
    build(space)
    space.query("update raw.sales set amount = amount + 1")
    return space


def assert_unchanged(space):
    assert amounts(space) == SECOND
    assert [one.number for one in attempts(space) if one.outcome.value == "published"] == [1, 2]
    assert {name for name in space.relations() if not name.startswith("kept_")} == {
        *("sales", "stg_sales", "release_history", "rejected_rows", "run_signals")
    }


@pytest.mark.slow
def test_a_locked_file_is_named_with_its_holder(space):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLDER], cwd=space.root, **pipes) as holder:
        holder.stdout.readline()
        for args, _ in COMMANDS.values():
            says_only(weir(space, *args), 2, f"is locked by process {holder.pid}")
        for run in (space.dbt("build"), space.check()):
            assert (run.success, "Could not set lock" in run.log) == (False, True), run.log
            assert "crashed" not in run.log
    assert_unchanged(space)


@contextmanager
def ctrl_c_after(pattern):
    from dbt.adapters.duckdb.connections import DuckDBConnectionManager

    add_query, waiting = DuckDBConnectionManager.add_query, [pattern]
    delivered = threading.Event()

    def interrupt(*_):
        delivered.set()
        raise KeyboardInterrupt

    def then_interrupt(manager, sql, *rest, **named):
        result = add_query(manager, sql, *rest, **named)
        if waiting and re.search(pattern, sql, re.IGNORECASE):
            waiting.clear()
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            delivered.wait(30)
        return result

    before = signal.signal(signal.SIGINT, interrupt)
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(DuckDBConnectionManager, "add_query", then_interrupt)
            yield
    finally:
        signal.signal(signal.SIGINT, before)
    assert not waiting, f"no statement matched {pattern}"


@pytest.mark.slow
@pytest.mark.parametrize("command", COMMANDS)
def test_ctrl_c_in_a_command(space, command, tmp_path):
    space, (args, pattern) = space.copy(tmp_path / "shop"), COMMANDS[command]
    with ctrl_c_after(pattern):
        done = weir(space, *args)
    says_only(done, INTERRUPTED, "Interrupted")
    assert_whole(space, {2: 21} if command == "backfill" else {})


def assert_whole(space, change):
    """dbt lets a model that it cannot cancel finish, and then its release is recorded."""
    if change and amounts(space) != SECOND:
        assert amounts(space) == SECOND | change
        assert [one.outcome.value for one in attempts(space)] == ["published"] * 3
    else:
        assert_unchanged(space)


@pytest.mark.slow
def test_ctrl_c_in_a_build(space, tmp_path):
    space = space.copy(tmp_path / "shop")
    with ctrl_c_after("merge into"):
        run = space.dbt("build")
    assert not run.success
    assert run.summary.startswith("weir: not-verified: interrupted")
    assert_whole(space, {4: 41, 5: 56})


@pytest.mark.slow
def test_no_command_logs_what_the_warehouse_quotes_unless_asked_by_name(space, tmp_path, monkeypatch):
    space = space.copy(tmp_path / "shop")
    space.edit("models/sales.sql", "sold_on, amount", "sold_on, cast('sec' || 'ret' || id as int) as amount")
    log = space.root / "logs" / "dbt.log"
    monkeypatch.setenv("DBT_LOG_LEVEL_FILE", "debug")
    monkeypatch.setenv("DBT_DEBUG", "true")
    for command in ("try", "backfill", "replay"):
        done = weir(space, *COMMANDS[command][0])
        assert "Conversion Error" in done.out + done.err
        assert "secret" not in done.out + done.err
    assert not log.exists()
    monkeypatch.setenv("WEIR_LOG_DATA", "1")
    weir(space, *COMMANDS["try"][0])
    assert "secret" in log.read_text()


def test_a_row_that_speaks_of_connections_is_no_lost_connection():
    words = "server closed the connection unexpectedly"
    assert without_data(f"Database Error in model m (m.sql)\n  {words}") == CONNECTION_LOST
    assert without_data(f"Conversion Error: Could not convert string '{words}' to INT32") != CONNECTION_LOST


@pytest.mark.slow
def test_a_port_that_is_closed(space, tmp_path):
    space = space.copy(tmp_path / "shop")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        target = f"type: trino, host: 127.0.0.1, port: {closed.getsockname()[1]}, user: a, database: b, schema: c"
        outputs = ", ".join(f"{name}: {{{target}, retries: 1}}" for name in ("dev", "twin"))
        space.write({"profiles.yml": f"tiny: {{target: dev, outputs: {{{outputs}}}}}"})
        for args, _ in COMMANDS.values():
            says_only(weir(space, *args), 2, CONNECTION_LOST)
        for run in (space.dbt("build"), space.check()):
            assert not run.success
            assert "crashed" not in run.log, run.log


class Proxy:
    """Stands before the cluster, and drops every request from the first one that matches `cut_at`."""

    def __init__(self):
        self.cut_at, self.is_cut = None, False
        self.listener = socket.create_server(("127.0.0.1", 0))
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                client = self.listener.accept()[0]
                server = socket.create_connection(("127.0.0.1", int(os.environ.get("TRINO_PORT", "18080"))))
                for ends in ((client, server, True), (server, client, False)):
                    threading.Thread(target=self._pump, args=ends, daemon=True).start()

    def _pump(self, source, sink, is_request):
        with suppress(OSError), source:
            while data := source.recv(1 << 16):
                self.is_cut |= bool(is_request and self.cut_at and re.search(self.cut_at.encode(), data, re.IGNORECASE))
                if self.is_cut:
                    break
                sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)


@pytest.mark.trino
def test_a_connection_that_is_lost_midway(tmp_path, monkeypatch):
    proxy = Proxy()
    with own_schema() as trino, proxy.listener, monkeypatch.context() as patch:
        trino.query("create table raw_sales as select 1 as id, date '2026-01-02' as sold_on, 10 as amount")
        properties = (
            "sources: [{name: raw, schema: '{{ target.schema }}', tables: [{name: sales, identifier: raw_sales}]}]\n"
            "models: [{name: sales, columns: [{name: amount, data_tests: [not_null]}]}]"
        )
        port = proxy.listener.getsockname()[1]
        patch.setenv("PROXY_PORT", str(port))
        files = {"models/sales.sql": SALES, "models/stg_sales.sql": STAGING, "models/shop.yml": properties}
        files["profiles.yml"] = trino.profiles("tiny").replace("TRINO_PORT", "PROXY_PORT") + "      retries: 1\n"
        space = Workspace.tiny(tmp_path, files, "enforce: everywhere\ngate: {select: [sales]}\nrules: {rerun: off}\n")
        build(space)
        trino.query("update raw_sales set amount = 11")

        for args in (BACKFILL, COMMANDS["try"][0]):
            proxy.cut_at, proxy.is_cut = "dbt_internal_test", False
            says_only(weir(space, *args), 2, CONNECTION_LOST)
        proxy.is_cut = False
        run = space.dbt("run", "--select", "sales")
        assert (run.statuses["sales"], CONNECTION_LOST in run.messages["sales"]) == ("error", True), run.log
        assert run.summary.startswith("weir: not-verified"), run.log
        assert trino.query("select amount from sales") == [(10,)]

        proxy.cut_at, proxy.is_cut = None, False
        build(space, "--select", "sales")
        assert trino.query("select amount from sales") == [(11,)]
        assert not [name for (name,) in trino.query(f"show tables from {trino.schema}_weir") if "stage" in name]
