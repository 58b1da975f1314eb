"""The names of schemas, tables and views. `str()` of one is its SQL, so it can go straight into an f-string."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

# weir keeps its own tables in a schema that is named as the model's, with this ending.
STORE_SUFFIX = "_weir"
# Warehouses differ in what an unquoted name may hold, so this leaves out only the marks of a file or a query.
_UNQUOTED = r"[^\s.,;/()'`\"]+"
_PART = rf'"(?:[^"]|"")+"|`(?:[^`]|``)+`|{_UNQUOTED}'
_DOTTED = re.compile(rf"(?:{_PART})(?:\.(?:{_PART})){{0,2}}")


def quoted(name: str, mark: str = '"') -> str:
    """For an engine's own folder. Everything else calls `Engine.quote`, which knows the engine's quote mark."""
    return mark + name.replace(mark, mark * 2) + mark if mark else name


def _render(parts: Iterable[str], marks: Iterable[str]) -> str:
    return ".".join(quoted(part, mark) for part, mark in zip(parts, marks, strict=True) if part)


@dataclass(frozen=True)
class Schema:
    # Empty on a warehouse that has no databases.
    database: str
    name: str
    marks: tuple[str, str] = field(compare=False, repr=False)

    def __str__(self) -> str:
        return _render((self.database, self.name), self.marks)

    def renamed(self, name: str) -> "Schema":
        """Return another schema in the same database, quoted in the same way."""
        return replace(self, name=name)

    def table(self, name: str) -> "Relation":
        """Return one of weir's own tables. Its plain name is not quoted, so the warehouse folds its case as usual."""
        mark = "" if re.fullmatch(r"[a-z_][a-z0-9_]*", name) else self.marks[1] or '"'
        return Relation(self.database, self.name, name, (*self.marks, mark))


@dataclass(frozen=True)
class Relation:
    """A table or a view. Get one from `Relation.parse`, `Engine.relation` or `Schema.table`."""

    # None of the three has quotes. A temporary table has only a name, and the other two are empty.
    database: str
    schema: str
    name: str
    # The quote mark of each part, or "" for none. A quoted name can be another table than the same name unquoted, so
    # a relation that dbt named keeps dbt's quoting.
    marks: tuple[str, str, str] = field(compare=False, repr=False)

    @staticmethod
    def find(sql: str) -> "Relation | None":
        """Read a name as dbt writes it. Return None for anything else, such as a source that is a file or a query."""
        if not _DOTTED.fullmatch(sql):
            return None
        parts = ["", "", *re.findall(_PART, sql)][-3:]
        marks = [part[0] if part.startswith(('"', "`")) else "" for part in parts]
        database, schema, name = (
            part[1:-1].replace(mark * 2, mark) if mark else part for part, mark in zip(parts, marks, strict=True)
        )
        return Relation(database, schema, name, (marks[0], marks[1], marks[2]))

    @staticmethod
    def parse(sql: str) -> "Relation":
        """Read the name of a model, a seed or a snapshot, which is always a relation."""
        if relation := Relation.find(sql):
            return relation
        raise ValueError(f"{sql} is not the name of a table or a view")

    def __str__(self) -> str:
        return _render((self.database, self.schema, self.name), self.marks)

    @property
    def parent(self) -> Schema:
        return Schema(self.database, self.schema, self.marks[:2])

    @property
    def key(self) -> tuple[str, str, str]:
        """The three parts in lower case, to match dbt's spelling of a name with the catalog's."""
        return self.database.lower(), self.schema.lower(), self.name.lower()

    def renamed(self, name: str) -> "Relation":
        """Return another relation in the same schema, quoted in the same way."""
        return replace(self, name=name)
