"""The tables that the cases in sql/columns/ read, and how a case is written.

    - case: what it shows
      in: duckdb snowflake          # or `all`, or `all but trino athena`
      sql: select lower(email) as e, count(name) as n, nope from people group by 1
      gives: e:text < people.email; n < #people.name; nope < ?
      rows: people.email            # optional: exactly the columns that choose its rows

After `<` come all of a column's origins, with `#` before one that is only counted. `?` is a gap. A type after the
name must be claimed, and `:?` must not be. A last entry `*` says that more columns follow, which cannot be listed.
"""

from functools import cache

from dbt_weir.sql.query import analyse
from dbt_weir.sql.shapes import Table
from dbt_weir.sql.type_names import read_type
from dbt_weir.warehouses.registry import engine_for

DIALECTS = ("athena", "bigquery", "databricks", "duckdb", "postgres", "redshift", "snowflake", "spark", "trino")
SCHEMA = {
    "people": {"id": "int", "name": "text", "email": "text", "team_id": "int"},
    "teams": {"team_id": "int", "title": "text"},
    "orders": {"id": "int", "amount": "double", "status": "text"},
    "sales": {"shop": "text", "q1": "int", "q2": "int"},
    "docs": {
        "contact": "struct(email text, city text)",
        "backup": "struct(mail text, town text)",
        "tags": "text[]",
        "items": "struct(sku text, qty int)[]",
        "body": "json",
        "attrs": "map(text, text)",
        "label": "text",
    },
}
# The analysis is not told these tables' columns, as for a source with no catalog.
UNLISTED = {"raw": {"id": "int", "a": "text", "b": "text", "list": "text[]"}, "raw2": {"id": "int", "c": "text"}}


def dialect_of(adapter):
    return engine_for(adapter).dialect


@cache
def tables(adapter):
    dialect = dialect_of(adapter)

    def kind(text):
        nested = text not in ("int", "text", "double")
        if nested and adapter in ("snowflake", "redshift"):
            return read_type("variant" if adapter == "snowflake" else "super", dialect)
        return read_type(text, dialect_of("duckdb") if nested else dialect)

    listed = [
        Table(
            name, name, (f"db.main.{name}",), tuple(map(dialect.spell, of)), tuple(map(kind, of.values())), listed=True
        )
        for name, of in SCHEMA.items()
    ]
    return [*listed, *(Table(name, name, (f"db.main.{name}",), listed=False) for name in UNLISTED)]


def query_of(sql, adapter="duckdb", header=""):
    return analyse(sql, dialect_of(adapter), tables(adapter), header=header)
