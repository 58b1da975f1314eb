"""Writes names, texts and types in any dialect. Outside sql/ and warehouses/, call them through Engine."""

from functools import cache

from sqlglot import Dialect, exp

# sqlglot lists reserved words for these dialects. Together they cover nearly all those of other warehouses too.
_LISTED = ("bigquery", "duckdb", "redshift", "trino")


@cache
def reserved_words() -> frozenset[str]:
    """Return the words that any warehouse reserves, in lower case. Needless quoting does no harm."""
    return frozenset(word for name in _LISTED for word in Dialect.get_or_raise(name).generator_class.RESERVED_KEYWORDS)


def text_literal(text: object, dialect: str) -> str:
    return exp.Literal.string(str(text)).sql(dialect=dialect or None)


def quoted_name(name: str, dialect: str) -> str:
    return exp.to_identifier(name, quoted=True).sql(dialect=dialect or None)


def type_name(standard_name: str, dialect: str) -> str:
    return exp.DataType.build(standard_name).sql(dialect=dialect or None)


def days_interval(days: int, dialect: str) -> str:
    return exp.Interval(this=exp.Literal.string(days), unit=exp.var("DAY")).sql(dialect=dialect or None)
