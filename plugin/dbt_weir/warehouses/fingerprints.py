"""SQL that spells a value the same on each engine, so that hashes of rows can be compared between them."""

import re

from dbt_weir.warehouses.engine import Engine

# Types that hold the same values, under one name. A move may widen a type: Iceberg has no tinyint and no varchar(n).
_KINDS = (
    (r"(?:var)?char(?:\(\d+\))?|text|string|uuid|enum\(.*", "text"),
    (r"u?(?:tiny|small|big|huge)?int(?:eger)?", "integer"),
    (r"(?:decimal|numeric)\(\d+(?:, ?0)?\)", "integer"),
    (r"(?:decimal|numeric)\(\d+, ?(\d+)\)", "decimal(*, {})"),
    (r"double(?: precision)?", "double"),
    (r"real|float", "real"),
    (r"bool(?:ean)?", "boolean"),
    (r"timestamp(?:\([0-6]\)|_s|_ms)?|datetime", "timestamp"),
    (r"timestamp(?:\([0-6]\))? with time zone|timestamptz", "timestamp with time zone"),
    (r"blob|varbinary", "binary"),
)
_ROUNDED = "cast(cast({value} as real) as double)"
_EXPONENT = f"cast(round(ln(abs({_ROUNDED})) / ln(2)) as integer)"
_MANTISSA = f"cast({_ROUNDED} * power(2, 30 - {_EXPONENT}) as bigint)"
# Engines add in different orders, so a float is rounded to 24 bits, and they print differently, so it is two integers.
_FLOAT = (
    f"case when {{nan}} then 'nan' when {_ROUNDED} = 0 then '0'"
    " when {infinite} then case when {value} > 0 then '+' else '-' end"
    f" else cast({_MANTISSA} as varchar) || 'p' || cast({_EXPONENT} as varchar) end"
)
# One engine writes 0.5 where another writes .5.
_DECIMAL = "case when {value} < 0 then '-' else '' end || ltrim(replace(cast(abs({value}) as varchar), '.', ''), '0')"


def comparable_text(engine: Engine, column: str, type_name: str) -> str | None:
    """Return SQL for the text of a quoted column, or None for a type that cannot be compared, such as a nested one."""
    kind, sql = kind_of(type_name), engine.sql
    portable = {
        **dict.fromkeys(("text", "integer", "boolean", "date"), sql.as_text),
        **dict.fromkeys(("double", "real"), _FLOAT),
        "decimal(*)": _DECIMAL,
    }
    template = {**portable, **sql.comparable}.get("decimal(*)" if kind.startswith("decimal(*") else kind)
    nan, infinite = (test.format(value=column) for test in (sql.is_nan, sql.is_infinite))
    return template and template.format(value=column, nan=nan, infinite=infinite)


def kind_of(type_name: str) -> str:
    lowered = type_name.strip().lower()
    matches = ((re.fullmatch(pattern, lowered), kind) for pattern, kind in _KINDS)
    return next((kind.format(*match.groups()) for match, kind in matches if match), lowered)
