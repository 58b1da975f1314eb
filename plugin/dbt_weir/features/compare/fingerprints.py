"""Sums up a relation in hashes that are the same on every engine. No value leaves the warehouse."""

import re
from collections.abc import Iterable

from dbt_weir.features.compare.result import Fingerprint
from dbt_weir.project.model import Node
from dbt_weir.warehouses.catalog import Column
from dbt_weir.warehouses.connection import Connection, QueryError
from dbt_weir.warehouses.engine import Engine
from dbt_weir.warehouses.relation import Relation

# One name for the types that hold the same values. A move may widen a type: Iceberg has no tinyint and no varchar(n).
_KINDS = (
    (r"(?:(?:var)?char|character(?: varying)?)(?:\(\d+\))?|text|string|uuid|enum\(.*", "text"),
    (r"u?(?:tiny|small|big|huge)?int(?:eger)?", "integer"),
    (r"(?:decimal|numeric)\(\d+(?:, ?0)?\)", "integer"),
    (r"(?:decimal|numeric)\(\d+, ?(\d+)\)", "decimal(*, {})"),
    (r"double(?: precision)?", "double"),
    (r"real|float", "real"),
    (r"bool(?:ean)?", "boolean"),
    (r"timestamp(?:\([0-6]\)|_s|_ms|_ntz)?(?: without time zone)?|datetime", "timestamp"),
    (r"timestamp(?:\([0-6]\))? with time zone|timestamptz|timestamp_ltz", "timestamp with time zone"),
    (r"blob|(?:var)?binary|bytea", "binary"),
)


def kind_of(type_name: str) -> str:
    lowered = type_name.strip().lower()
    matches = ((re.fullmatch(pattern, lowered), kind) for pattern, kind in _KINDS)
    return next((kind.format(*match.groups()) for match, kind in matches if match), lowered)


def read_fingerprint(connection: Connection, engine: Engine, node: Node) -> Fingerprint:
    relation = Relation.parse(node.relations[0])
    try:
        columns = {column.name.lower(): column for column in engine.columns(connection, relation)}
    except QueryError as error:
        return Fingerprint(node=node, error=str(error))
    kinds = {name: kind_of(engine.standard_type(column.type)) for name, column in columns.items()}
    compared = sorted(columns.keys() - {name.lower() for name in node.audit_columns})
    texts = {name: text for name in compared if (text := _portable_text(engine, columns[name]))}
    remainders = {name: _remainder(engine, columns[name]) for name in compared if kinds[name] == "double"}
    try:
        table = engine.whole(connection, relation)
        [(rows, row_hash, *sums)] = connection.query(_sums(engine, table, texts.values(), remainders.values()))
    except QueryError as error:
        return Fingerprint(node=node, error=str(error), columns=kinds)
    return Fingerprint(
        node=node,
        columns=kinds,
        rows=rows,
        row_hash=int(row_hash or 0),
        column_hashes={name: int(total or 0) for name, total in zip(texts, sums, strict=False)},
        remainders={name: total or 0.0 for name, total in zip(remainders, sums[len(texts) :], strict=True)},
        unhashed=[name for name in compared if name not in texts],
    )


def _portable_text(engine: Engine, column: Column) -> str | None:
    """Return SQL that spells the value the same on every engine, or None for a type such as a nested one."""
    value, kind, sql = engine.quote(column.name), kind_of(engine.standard_type(column.type)), engine.sql

    def text(expression: str) -> str:
        return sql.as_text.format(value=expression)

    if kind in sql.comparable:
        return sql.comparable[kind].format(value=value)
    if kind in ("text", "integer", "boolean", "date"):
        return text(value)
    if kind.startswith("decimal(*"):
        # One engine writes 0.5 where another writes .5.
        digits = sql.without_leading_zeros.format(text=f"replace({text(f'abs({value})')}, '.', '')")
        return f"case when {value} < 0 then '-' else '' end || {digits}"
    if kind not in ("double", "real"):
        return None
    # Engines add in different orders, so a float is rounded. They print it differently, so it is written as integers.
    rounded = _rounded(engine, value)
    exponent = f"cast(round(ln(abs({rounded})) / ln(2)) as integer)"
    mantissa = f"cast({rounded} * power(2, 30 - {exponent}) as bigint)"
    return (
        f"case when {sql.is_nan.format(value=value)} then 'nan' when {rounded} = 0 then '0'"
        f" when {sql.is_infinite.format(value=value)} then case when {value} > 0 then '+' else '-' end"
        f" else {text(mantissa)} || 'p' || {text(exponent)} end"
    )


def _rounded(engine: Engine, value: str) -> str:
    """Return SQL for the value rounded to the 24 bits of a single-precision float."""
    if engine.sql.single_precision:
        return engine.sql.single_precision.format(value=value)
    # Some engines raise an error for a value that would round to 0.
    single = f"cast(case when abs({value}) < 7.1e-46 then 0 else {value} end as {engine.type_name('float')})"
    return f"cast({single} as {engine.type_name('double')})"


def _remainder(engine: Engine, column: Column) -> str:
    """Return SQL for the share of a double that is rounded away. It is NULL for 0, NaN and what is out of range."""
    value = engine.quote(column.name)
    return f"case when abs({value}) between 1e-37 and 1e38 then 1 - {_rounded(engine, value)} / {value} end"


def _sums(engine: Engine, table: str, texts: Iterable[str], remainders: Iterable[str]) -> str:
    hashed = engine.sql.hashed
    # The prefix keeps NULL apart from any text. A row is hashed from its values' hashes, so no text can shift a column.
    hashes = {f"h{number}": hashed.format(text=f"coalesce('v' || {text}, 'n')") for number, text in enumerate(texts)}
    rests = {f"r{number}": rest for number, rest in enumerate(remainders)}
    values = ", ".join(["0 as nothing", *(f"{value} as {name}" for name, value in (hashes | rests).items())])
    row = hashed.format(text=engine.sql.joined.format(numbers=", ".join(["nothing", *hashes])))
    totals = [f"sum(cast({value} as {engine.sql.wide_integer}))" for value in (row, *hashes)]
    # Each row has a weight of its own, from 1 to 2, so that changes in two rows do not cancel.
    totals += [f"sum({name} * (1 + {row} / power(2, 60)))" for name in rests]
    return f"select count(*), {', '.join(totals)} from (select {values} from {table}) as hashed"
