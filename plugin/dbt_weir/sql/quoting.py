"""Users' names and text, written into SQL so that they stay names and text."""

from sqlglot import exp


def text_literal(text: str, dialect: str) -> str:
    return exp.Literal.string(text).sql(dialect=dialect or None)


def quoted_name(name: str, dialect: str) -> str:
    return exp.to_identifier(name, quoted=True).sql(dialect=dialect or None)


def text_type(dialect: str) -> str:
    """The type for text of any length."""
    return exp.DataType.build("text").sql(dialect=dialect or None)


def float_type(dialect: str) -> str:
    return exp.DataType.build("double").sql(dialect=dialect or None)


def days_interval(days: int, dialect: str) -> str:
    return exp.Interval(this=exp.Literal.string(days), unit=exp.var("DAY")).sql(dialect=dialect or None)
