"""What one target holds, as counts and sums of hashes. No value leaves the warehouse."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from dbt_weir.ports import Connection, QueryError
from dbt_weir.project.model import Node
from dbt_weir.warehouses.fingerprints import Spelling, kind_of
from dbt_weir.warehouses.quoting import quoted


class Table(Struct, frozen=True, kw_only=True):
    node: Node
    # Why it could not be read, or not to its end.
    error: str = ""
    # The kind of each column's type, by its name in lower case.
    columns: Mapping[str, str] = {}
    rows: int | None = None
    # The sum of the hashes of its rows, and of each column's values. A sum ignores order, but not a repeated row.
    of_rows: int = 0
    of_columns: Mapping[str, int] = {}
    # The columns that no hash covers, though they should be compared.
    unhashed: Sequence[str] = ()


class TestOutcome(Struct, frozen=True):
    name: str
    # dbt's word: "pass", "warn", "fail", "error" or "skipped".
    status: str
    failures: int | None = None
    error: str = ""
    # False where its `fail_calc` makes `failures` a value from the rows, which must not be shown.
    is_count: bool = True


class Holdings(Struct, frozen=True):
    target: str
    # Both by unique id.
    tables: Mapping[str, Table]
    tests: Mapping[str, TestOutcome]


def read_table(connection: Connection, spelling: Spelling, node: Node) -> Table:
    relation = node.relations[0]
    try:
        types = {row[0]: row[1] for row in connection.query(f"describe {relation}")}
    except QueryError as error:
        return Table(node=node, error=str(error))
    columns = {name.lower(): kind_of(type_name) for name, type_name in types.items()}
    audit = {name.lower() for name in node.audit_columns}
    compared = sorted((name for name in types if name.lower() not in audit), key=str.lower)
    texts = {name.lower(): spelling.text(quoted(name), types[name]) for name in compared}
    spelled = {name: text for name, text in texts.items() if text}
    try:
        [(rows, of_rows, *sums)] = connection.query(_sums(spelling, relation, list(spelled.values())))
    except QueryError as error:
        return Table(node=node, error=str(error), columns=columns)
    return Table(
        node=node,
        columns=columns,
        rows=rows,
        of_rows=int(of_rows or 0),
        of_columns={name: int(total or 0) for name, total in zip(spelled, sums, strict=True)},
        unhashed=[name for name in texts if name not in spelled],
    )


def _sums(spelling: Spelling, relation: str, texts: Sequence[str]) -> str:
    # The prefix keeps NULL apart from any text. A row is hashed from its values' hashes, so no text can shift a column.
    hashes = [spelling.hashed.format(f"coalesce('v' || {text}, 'n')") for text in texts]
    names = [f"h{number}" for number in range(len(hashes))]
    values = ", ".join(["0 as nothing", *(f"{value} as {name}" for value, name in zip(hashes, names, strict=True))])
    row = spelling.hashed.format(spelling.joined.format(", ".join(["nothing", *names])))
    totals = ", ".join(f"sum(cast({value} as decimal(38, 0)))" for value in (row, *names))
    return f"select count(*), {totals} from (select {values} from {relation}) as hashed"
