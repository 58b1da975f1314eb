"""The SQL that reads some rows of a table as text, on the engines where it has been run."""

import re
from collections.abc import Sequence

from msgspec import Struct

from dbt_weir.sql.quoting import quoted_name

# No value of these types can spell an address or a number of nine digits and more.
_HARMLESS = re.compile(
    r"bool(?:ean)?|date|time(?:stamp\w*)?(?:\(\d+\))?(?: with time zone)?|interval[\w ]*|uuid|u?(?:tiny|small)int"
    r"|real|float|double|decimal\(\d+, ?[1-9]\d*\)"
)
_BINARY = re.compile(r"blob|varbinary")
_NESTED = re.compile(r"(?:struct|map|union|row|array)\(.*|.*\]", re.DOTALL)


class Sampler(Struct, frozen=True):
    dialect: str
    describe: str
    as_json: str
    from_bytes: str

    def text(self, column: str, kind: str) -> str | None:
        """The column as text. None for a type that needs no look."""
        name, kind = quoted_name(column, self.dialect), kind.lower()
        if _HARMLESS.fullmatch(kind):
            return None
        if is_nested(kind) or kind == "json":
            return self.as_json.format(name)
        return (self.from_bytes if _BINARY.fullmatch(kind) else "cast({} as varchar)").format(name)

    def sample(self, relation: str, texts: Sequence[str], rows: int, characters: int) -> str:
        """LIMIT lets the engine stop early. A random sample would read the whole table."""
        columns = ", ".join(f"substr({text}, 1, {characters})" for text in texts)
        return f"select {columns} from {relation} limit {rows}"


def is_nested(kind: str) -> bool:
    return bool(_NESTED.fullmatch(kind.lower()))


SAMPLERS = {
    "duckdb": Sampler("duckdb", "describe select * from {}", "cast(to_json({}) as varchar)", "cast({} as varchar)"),
    "trino": Sampler("trino", "show columns from {}", "json_format(cast({} as json))", "from_utf8({})"),
}
