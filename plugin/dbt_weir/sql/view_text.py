"""Writes the queries of views into the SQL that reads them, for a dry run. All other text stays as it is."""

from collections.abc import Mapping
from functools import cache

from sqlglot import exp

from dbt_weir.sql.parse import MAX_CHARACTERS, UnreadableError, parse_statements
from dbt_weir.sql.relations import Relations, key_of


def with_views_written_out(sql: str, dialect: str, queries: Mapping[str, str]) -> str | None:
    """Inline the views in `queries`, which has their SQL by relation name. Return None if some SQL cannot be read."""
    views = Relations(((name, name) for name in queries), dialect)

    @cache
    def written_out(text: str) -> str:
        tables = (table for tree in parse_statements(text, dialect) for table in tree.find_all(exp.Table) if table.db)
        named = [(table, view) for table in tables if (view := views.find(key_of(table)))]
        for table, view in sorted(named, key=lambda pair: -pair[0].parts[0].meta["start"]):
            start, end = table.parts[0].meta["start"], table.parts[-1].meta["end"] + 1
            alias = "" if table.alias else f" as {table.parts[-1].sql(dialect)}"
            text = f"{text[:start]}(\n{written_out(queries[view])}\n){alias}{text[end:]}"
            if len(text) > MAX_CHARACTERS:
                raise UnreadableError("its views are too long to write out")
        return text

    try:
        return written_out(sql)
    except (UnreadableError, KeyError, RecursionError):
        # sqlglot keeps no position for some spellings of a name.
        return None
