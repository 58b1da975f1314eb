"""Refuses what DuckDB, which fakesnow runs on, would accept and Snowflake would not. Also mends some translations."""

import sqlglot
from snowflake.connector.errors import ProgrammingError
from sqlglot import exp

_NAMES = """
select database_name from duckdb_databases() union select schema_name from duckdb_schemas()
union select unnest([table_name, column_name]) from duckdb_columns() where not internal and schema_name[:3] <> '_fs'
"""
_DUCKDB_ONLY = {"STRFTIME", "SHA256", "TXID_CURRENT", "CURRENT_CATALOG"}


def refuse(text, errno=2003, sqlstate="02000"):
    raise ProgrammingError(f"SQL compilation error:\n{text}", errno=errno, sqlstate=sqlstate)


def spelled(identifier):
    return identifier.name if identifier.quoted else identifier.name.upper()


def check(tree, duck):
    if any(select.args.get("windows") for select in tree.find_all(exp.Select)):
        refuse("syntax error: unexpected 'window'.", 1003, "42000")
    if any(isinstance(one.this, exp.RowNumber) and not one.args.get("order") for one in tree.find_all(exp.Window)):
        refuse("Window function type [ROW_NUMBER] requires ORDER BY in window specification.", 2061, "42601")
    for function in tree.find_all(exp.Anonymous):
        if function.name.upper() in _DUCKDB_ONLY:
            refuse(f"Unknown function {function.name}", 2140, "42601")
    _check_case(tree, duck)


def _check_case(tree, duck):
    """A name must be spelled as something in the catalog or in the statement is, and not only in another case."""
    created = tree.this.find(exp.Table) if isinstance(tree, exp.Create) else None
    new = created and (created.args.get("this") or created.args.get("db"))
    used, known = set(), set()
    for identifier in tree.find_all(exp.Identifier):
        is_use = isinstance(identifier.parent, exp.Column | exp.Table) and identifier is not new
        (used if is_use else known).add(spelled(identifier))
    if unexplained := used - known:
        known.update(name for (name,) in duck.execute(_NAMES).fetchall())
        folded = {name.upper() for name in known}
        is_catalog = "INFORMATION_SCHEMA" in used
        for name in sorted(unexplained - known):
            if name.upper() in folded and not is_catalog:
                refuse(f"invalid identifier '{name}'", 904, "42000")


def _like(template, **parts):
    tree = sqlglot.parse_one(template, read="snowflake")
    return exp.replace_placeholders(tree, **{name: part.copy() for name, part in parts.items()})


def mend(node):
    """Return what fakesnow can translate faithfully, for each function that it gets wrong or lacks."""
    name = node.name.upper() if isinstance(node, exp.Anonymous) else ""
    if name == "SYSTEM$TYPEOF":
        return _like(":name || '[LOB]'", name=exp.Anonymous(this="typeof", expressions=node.expressions))
    if isinstance(node, exp.ToNumber) and set(node.text("format")) == {"X"}:
        return _like("cast('0x' || :text as bigint)", text=node.this)
    if isinstance(node, exp.ToChar | exp.TimeToStr) and "FF9" in node.text("format").upper().replace("%F_NINE", "FF9"):
        return exp.Anonymous(this="strftime", expressions=[node.this, exp.Literal.string("%Y-%m-%d %H:%M:%S.%f000")])
    if isinstance(node, exp.ConvertTimezone) and not node.args.get("source_tz"):
        return exp.Anonymous(this="timezone", expressions=[node.args["target_tz"], node.args["timestamp"]])
    return node
