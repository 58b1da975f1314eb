import errno
import os
from pathlib import Path

import duckdb
import pytest

from dbt_weir.warehouses.connection import QueryError
from dbt_weir.warehouses.duckdb.rewrite import rewrite_files
from replaying import PlainSession

SECRET = b"zq7secret"
EVERYTHING = """
create schema s; create schema nothing; create type s.mood as enum ('a', 'b'); create sequence s.ids start 5;
create table s.people (
    id int primary key default nextval('s.ids'), email text unique check (email <> ''), mood s.mood,
    next int generated always as (id + 1), name text collate nocase
);
create table s.a_child (id int references s.people (id), tags text[]);
create table s.tree (id int primary key, parent int references s.tree (id));
insert into s.tree values (3, null); insert into s.tree values (2, 3); insert into s.tree values (1, 2);
insert into s.people (email) values ('zq7secret'), ('kept'); insert into s.a_child values (6, ['x']);
create index by_id on s.a_child (id); create macro s.plus(a, b := 2) as a + b;
create view s.v (k) as select s.plus(id) from s.people; create table gone (i int); create view broken as from gone;
drop table gone; comment on table s.people is 'table'; comment on column s.people.email is 'column';
checkpoint; delete from s.people where id = 5
"""


def rewrite(file, session=PlainSession, before="select 1"):
    with duckdb.connect(file) as connection:
        connection.execute(before)
        return {name: why for name, _, why in rewrite_files(session(connection), {"shop", "side"})}


def holders(folder):
    return [path.name for path in folder.rglob("*") if path.is_file() and SECRET in path.read_bytes()]


@pytest.fixture
def file(tmp_path):
    with duckdb.connect() as connection:
        connection.execute(f"attach '{tmp_path}/shop.duckdb' (storage_version 'v1.2.0', block_size 16384); use shop")
        connection.execute(EVERYTHING)
    assert holders(tmp_path)
    return tmp_path / "shop.duckdb"


def assert_whole(file):
    with duckdb.connect(file) as connection:
        ask = PlainSession(connection).query
        assert ask("from s.v") == [(8,)]
        assert ask("from s.tree order by id") == [(1, 2), (2, 3), (3, None)]
        assert ask("insert into s.people (email) values ('new') returning id") == [(7,)]
        assert ask("select comment from duckdb_columns() where comment <> ''") == [("column",)]
        assert ask("select index_name from duckdb_indexes()") == [("by_id",)]
        assert ask("select block_size from pragma_database_size()") == [(16384,)]
        assert ask("select tags.storage_version from duckdb_databases() where not internal") == [("v1.2.0+",)]
        with pytest.raises(QueryError, match="foreign key"):
            ask("insert into s.a_child values (99, null)")


def test_the_bytes_go_and_all_else_stays_also_behind_a_link_and_in_an_attached_file(file, tmp_path):
    link = tmp_path / "project" / "shop.duckdb"
    link.parent.mkdir()
    link.symlink_to(file)
    file.chmod(0o640)
    (tmp_path / "shop.duckdb.weir-rewrite").mkdir()
    (tmp_path / "shop.duckdb.weir-rewrite" / "shop.duckdb").write_bytes(SECRET)
    side = f"attach '{tmp_path}/side.duckdb'; create table side.t as select unnest(['zq7secret', 'x']) as a"

    assert rewrite(link, before=f"{side}; delete from side.t where a <> 'x'") == {"shop": None, "side": None}

    assert holders(tmp_path) == []
    assert (link.is_symlink(), file.stat().st_mode & 0o777) == (True, 0o640)
    assert {path.name for path in tmp_path.iterdir()} == {"project", "shop.duckdb", "side.duckdb"}
    assert_whole(link)


@pytest.mark.skipif(duckdb.__version__ < "2", reason="DuckDB 1 has no triggers or nested schemas")
def test_a_trigger_is_kept_and_not_fired(tmp_path):
    setup = """
        create schema a; create schema a.b; create table a.b.t as select 1 as i;
        create table log (i int); create table t (i int);
        create trigger noted after insert on t for each statement insert into log values (1); insert into t values (1)
    """
    assert rewrite(tmp_path / "shop.duckdb", before=setup) == {"shop": None}
    with duckdb.connect(tmp_path / "shop.duckdb") as connection:
        assert connection.execute("insert into t from a.b.t; select count(*) from log").fetchall() == [(2,)]


@pytest.mark.parametrize("fault", ["insert into", "checkpoint weir_", "lost row", "lost view", "rename", "hard link"])
def test_a_rewrite_that_cannot_be_finished_says_so_and_leaves_the_file_whole(file, tmp_path, monkeypatch, fault):
    losses = {"lost row": "delete from weir_rewritten.s.a_child", "lost view": "drop view weir_rewritten.s.v"}

    class Failing(PlainSession):
        def execute(self, sql):
            if sql.startswith(fault):
                raise QueryError("IO Error")
            if fault in losses and sql.startswith("checkpoint weir_"):
                self.query(losses[fault])
            self.query(sql)

    def refuse(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    if fault == "rename":
        monkeypatch.setattr(Path, "replace", refuse)
    if fault == "hard link":
        os.link(file, tmp_path / "shop.other")

    assert rewrite(file, Failing)["shop"]

    assert not list(tmp_path.glob("*rewrite*"))
    assert_whole(file)
