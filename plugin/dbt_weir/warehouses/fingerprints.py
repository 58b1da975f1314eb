"""SQL that spells a value the same on each engine, so that hashes of rows can be compared between them."""

import re
from collections.abc import Mapping

from msgspec import Struct

from dbt_weir.errors import InputError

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
_CAST = "cast({0} as varchar)"
_ROUNDED = "cast(cast({0} as real) as double)"
_EXPONENT = f"cast(round(ln(abs({_ROUNDED})) / ln(2)) as integer)"
# Engines add in different orders, so a float is rounded to 24 bits, and they print differently, so it is two integers.
_FLOAT = (
    f"case when {{nan}} then 'nan' when {_ROUNDED} = 0 then '0' when {{infinite}} then if({{0}} > 0, '+', '-')"
    f" else cast(cast({_ROUNDED} * power(2, 30 - {_EXPONENT}) as bigint) as varchar)"
    f" || 'p' || cast({_EXPONENT} as varchar) end"
)
_SHARED = {
    **dict.fromkeys(("text", "integer", "boolean", "date"), _CAST),
    # One engine writes 0.5 where another writes .5.
    "decimal": "if({0} < 0, '-', '') || ltrim(replace(cast(abs({0}) as varchar), '.', ''), '0')",
}


class Spelling(Struct, frozen=True):
    # By kind of type: the text of the value {0}.
    texts: Mapping[str, str]
    # 60 bits of the MD5 of the text {0}, as a bigint.
    hashed: str
    # The list of numbers {0}, as one text.
    joined: str

    def text(self, column: str, type_name: str) -> str | None:
        """None for a type that cannot be compared, such as a nested one."""
        kind = kind_of(type_name)
        template = self.texts.get("decimal" if kind.startswith("decimal(*") else kind)
        return template and template.format(column)


def _floats(nan: str, infinite: str) -> dict[str, str]:
    return dict.fromkeys(("double", "real"), _FLOAT.replace("{nan}", nan).replace("{infinite}", infinite))


_SPELLINGS = {
    "duckdb": Spelling(
        {
            **_SHARED,
            **_floats("isnan({0})", "isinf({0})"),
            "timestamp": "strftime(cast({0} as timestamp), '%Y-%m-%d %H:%M:%S.%f')",
            "timestamp with time zone": "strftime({0} at time zone 'UTC', '%Y-%m-%d %H:%M:%S.%f')",
            "binary": "hex({0})",
        },
        "cast('0x' || substr(md5({0}), 1, 15) as bigint)",
        "concat_ws(',', {0})",
    ),
    "trino": Spelling(
        {
            **_SHARED,
            **_floats("is_nan({0})", "is_infinite({0})"),
            "timestamp": "cast(cast({0} as timestamp(6)) as varchar)",
            "timestamp with time zone": "cast(cast({0} at time zone 'UTC' as timestamp(6)) as varchar)",
            "binary": "to_hex({0})",
        },
        "from_base(substr(to_hex(md5(to_utf8({0}))), 1, 15), 16)",
        "array_join(array[{0}], ',')",
    ),
}


def spelling_for(adapter: str, target: str) -> Spelling:
    if adapter not in _SPELLINGS:
        cause = f"is on {adapter}, where weir cannot compare rows"
        raise InputError(f"the target {target}", cause, f"name targets on {' or '.join(_SPELLINGS)}")
    return _SPELLINGS[adapter]


def kind_of(type_name: str) -> str:
    lowered = type_name.strip().lower()
    matches = ((re.fullmatch(pattern, lowered), kind) for pattern, kind in _KINDS)
    return next((kind.format(*match.groups()) for match, kind in matches if match), lowered)
