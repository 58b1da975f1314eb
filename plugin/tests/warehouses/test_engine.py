"""The methods of Engine do the same on each engine that runs here, also for names that need quotes."""

from types import SimpleNamespace

import pytest

from engines import POSTGRES, TRINO, site

ODD = 'it\'s "odd"'


@pytest.mark.parametrize("adapter", ["duckdb", POSTGRES, TRINO])
def test_a_table_is_listed_cloned_and_partly_replaced(adapter, tmp_path):
    with site(adapter, tmp_path / "tiny", {}) as place:
        engine, schema = place.store.engine, place.store.schema
        connection = SimpleNamespace(query=place.query, execute=place.query)
        table, copy = engine.relation(schema.database, schema.name, "order lines"), schema.table("copy_of_lines")
        assert engine.table_names(connection, schema) == set()

        engine.create_schema(connection, schema)
        place.query(f"create table {table} (id integer not null, {engine.quote(ODD)} varchar)")
        place.query(f"insert into {table} values (1, {engine.literal(ODD)}), (2, 'old'), (3, 'old')")
        engine.clone(connection, table, copy)

        listed = {each.relation.name: each for each in engine.tables(connection, [schema])}
        assert set(listed) == engine.table_names(connection, schema) == {"order lines", "copy_of_lines"}
        assert (listed["order lines"].relation, listed["order lines"].required) == (table, {"id"})
        columns = engine.columns(connection, table)
        assert [column.name for column in columns] == ["id", ODD]
        assert set(listed["order lines"].columns) == set(columns)
        assert engine.definition(connection, table).columns == columns
        assert engine.definition(connection, schema.table("absent")) is None

        place.query(f"update {table} set {engine.quote(ODD)} = 'new'")
        engine.replace_rows(connection, table, copy, ["id", ODD], "id < 3")
        assert sorted(place.query(f"select * from {table}")) == [(1, ODD), (2, "old"), (3, "new")]

        engine.drop_schema(connection, schema)
        assert schema not in engine.schemas(connection)


# Python's `lower` gives another text than a warehouse's for a dotted I, for a last sigma, and under the C locale.
@pytest.mark.parametrize("adapter", ["duckdb", POSTGRES])
def test_a_name_with_capitals_of_any_alphabet_is_found(adapter, tmp_path):
    with site(adapter, tmp_path / "tiny", {}) as place:
        engine, name = place.store.engine, "İÖ_ΟΔΟΣ"
        connection = SimpleNamespace(query=place.query, execute=place.query)
        schema = place.store.schema.renamed(place.store.schema.name + name)
        table, view = (engine.relation(schema.database, schema.name, each) for each in (name, f"view_{name}"))
        engine.create_schema(connection, schema)
        place.query(f"create table {table} (id integer)")
        place.query(f"create view {view} as select 4711 as id")

        assert len(engine.table_names(connection, schema)) == 2
        assert {each.relation for each in engine.tables(connection, [schema])} == {table, view}
        assert engine.definition(connection, table).kind == "table"
        assert "4711" in engine.view_text(connection, view)
        engine.drop_schema(connection, schema)
