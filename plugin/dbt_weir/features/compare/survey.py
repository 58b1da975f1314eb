"""What one target holds, as counts and sums of hashes. No value leaves the warehouse."""

from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct

from dbt_weir.project.model import Node
from dbt_weir.warehouses.connection import Connection, QueryError
from dbt_weir.warehouses.engine import Engine
from dbt_weir.warehouses.fingerprints import comparable_text, kind_of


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
    # For each float, a sum of what its hash rounds away. Noise leaves it nearly the same, and a real change does not.
    remainders: Mapping[str, float] = {}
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


def read_table(connection: Connection, engine: Engine, node: Node) -> Table:
    relation = node.relations[0]
    try:
        types = dict(engine.columns(connection, relation))
    except QueryError as error:
        return Table(node=node, error=str(error))
    columns = {name.lower(): kind_of(type_name) for name, type_name in types.items()}
    audit = {name.lower() for name in node.audit_columns}
    compared = sorted((name for name in types if name.lower() not in audit), key=str.lower)
    texts = {name.lower(): comparable_text(engine, engine.quote(name), types[name]) for name in compared}
    spelled = {name: text for name, text in texts.items() if text}
    floats = {name.lower(): _remainder(engine.quote(name)) for name in compared if columns[name.lower()] == "double"}
    try:
        [(rows, of_rows, *sums)] = connection.query(_sums(engine, relation, spelled.values(), floats.values()))
    except QueryError as error:
        return Table(node=node, error=str(error), columns=columns)
    return Table(
        node=node,
        columns=columns,
        rows=rows,
        of_rows=int(of_rows or 0),
        of_columns={name: int(total or 0) for name, total in zip(spelled, sums, strict=False)},
        remainders={name: total or 0.0 for name, total in zip(floats, sums[len(spelled) :], strict=True)},
        unhashed=[name for name in texts if name not in spelled],
    )


def _remainder(column: str) -> str:
    """Return SQL for the share of a double that a real rounds away. It is NULL for 0, NaN and what no real holds."""
    rounded = f"cast(cast({column} as real) as double)"
    return f"case when abs({column}) between 1e-37 and 1e38 then 1 - {rounded} / {column} end"


def _sums(engine: Engine, relation: str, texts: Iterable[str], remainders: Iterable[str]) -> str:
    # The prefix keeps NULL apart from any text. A row is hashed from its values' hashes, so no text can shift a column.
    hashes = [engine.sql.hashed.format(text=f"coalesce('v' || {text}, 'n')") for text in texts]
    names = [f"h{number}" for number in range(len(hashes))]
    rests = {f"r{number}": rest for number, rest in enumerate(remainders)}
    named = [*zip(names, hashes, strict=True), *rests.items()]
    values = ", ".join(["0 as nothing", *(f"{value} as {name}" for name, value in named)])
    row = engine.sql.hashed.format(text=engine.sql.joined.format(numbers=", ".join(["nothing", *names])))
    totals = [f"sum(cast({value} as decimal(38, 0)))" for value in (row, *names)]
    # Each row has a weight of its own, from 1 to 2, so that changes in two rows do not cancel.
    totals += [f"sum({name} * (1 + {row} / power(2, 60)))" for name in rests]
    return f"select count(*), {', '.join(totals)} from (select {values} from {relation}) as hashed"
