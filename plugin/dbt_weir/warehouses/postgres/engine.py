"""PostgreSQL. dbt cannot partition a table here, so `meta.partition_by` names the key of one made elsewhere."""

from collections.abc import Collection

from dbt_weir.sql.dialect import Dialect, Fold, Types
from dbt_weir.sql.pruning import Pruning, Quirk, Route
from dbt_weir.warehouses.catalog import Column, Definition, NotPurged, StoredHistory
from dbt_weir.warehouses.connection import Connection, Writer
from dbt_weir.warehouses.engine import Engine, Operation, TestedOn
from dbt_weir.warehouses.postgres import queries
from dbt_weir.warehouses.relation import Relation, Schema
from dbt_weir.warehouses.strategies import APPEND, DELETE_INSERT, MERGE, Strategies, Strategy, by_key
from dbt_weir.warehouses.templates import Templates

_STRATEGIES = Strategies(
    default="delete+insert",
    rows=(
        Strategy("append", APPEND),
        *by_key("merge", MERGE),
        *by_key("delete+insert", DELETE_INSERT),
        Strategy("microbatch", MERGE),
    ),
)


_SQL = Templates(
    type_of="cast(pg_typeof({column}) as varchar)",
    try_double="cast({value} as double precision)",
    random_text="cast(gen_random_uuid() as varchar)",
    sha256="encode(sha256(convert_to({text}, 'UTF8')), 'hex')",
    lookup="((select jsonb_object_agg(digest, pseudonym) from ({pairs}) as pairs) ->> {digest})",
)


class Postgres(Engine):
    title = "PostgreSQL"
    tested_on = TestedOn.REAL_SERVICE
    reads_are_free = True
    dialect = Dialect(
        name="postgres",
        fold=Fold.LOWER,
        whole_rows=True,
        names_by_function=True,
        unnest_spreads_structs=True,
        pseudo_columns=frozenset({"ctid", "tableoid"}),
        types=Types(
            spellings={"int": "integer", "decimal": "numeric", "double": "double precision", "float": "real"},
            returns={"sum:int": "bigint", "sum:bigint": "decimal", "sum:double": "double", "length": "int"},
        ),
        # Measured on PostgreSQL 15. The bare key must be compared. A scalar subquery prunes when the plan starts;
        # a hash join never does, and a range is not carried across a join.
        pruning=Pruning(
            prunes=frozenset({Route.SUBQUERY, Route.CONSTANT_ROW}),
            quirks=frozenset({Quirk.SHARED_CTE, Quirk.EXCEPT, Quirk.NULL_SAFE}),
        ),
    )
    strategies = _STRATEGIES
    lineage_namespace = "postgres://HOST:PORT"
    operations = frozenset({Operation.GATE, Operation.ERASE})
    sql = _SQL
    has_transactions = True
    drops_views = True
    enforces_primary_keys = True
    driver_opens_transactions = True
    erasure_residue = "Erased values stay in the server's write-ahead log and in backups until those expire."
    harmless_errors = r'permission denied|(?:relation|schema|column) "[^"\n]*" does not exist'
    lost_connection_errors = (
        r"server closed the connection|(?:could not connect|connection) to server|connection already closed"
        r"|SSL (?:connection has been closed|SYSCALL error)|terminating connection due to"
    )

    def columns(self, connection: Connection, table: Relation | str) -> list[Column]:
        rows = connection.query(queries.COLUMNS.format(oid=f"{self.literal(table)}::regclass"))
        return [Column(name, kind) for name, kind, _ in rows]

    def table_names(self, connection: Connection, schema: Schema) -> set[str]:
        """Only those that this role may use, as the information schema lists them."""
        listing = super()._listing("tables", schema, [schema.name])
        return {name.lower() for (name,) in connection.query(f"select table_name from {listing}")}

    def is_hidden(self, connection: Connection, table: Relation) -> bool:
        wanted = f"table_schema = {self.literal(table.schema)} and table_name = {self.literal(table.name)}"
        return bool(connection.query(f"select 1 from {queries.LISTINGS['tables']} where {wanted}"))

    def definition(self, connection: Connection, relation: Relation) -> Definition | None:
        name = self.literal(relation)
        for oid, kind, options, query in connection.query(queries.RELATION.format(relation=name)):
            rows = connection.query(queries.COLUMNS.format(oid=oid))
            listed = ", ".join(f"{self.quote(column)} {type_}{' not null' * needed}" for column, type_, needed in rows)
            body = f"{options} as {query}" if kind == "view" else f" ({listed}){options}"
            extras = [sql for (sql,) in connection.query(queries.EXTRAS.format(oid=oid, kind=kind, relation=name))]
            return Definition(kind, f"create {kind} {relation}{body}", [Column(*row[:2]) for row in rows], extras)
        return None

    def foreign_keys(self, connection: Connection, table: Relation) -> list[tuple[str, str]]:
        rows = connection.query(queries.FOREIGN_KEYS.format(relation=self.literal(table)))
        return [(drop, add) for drop, add in rows]

    def writing_functions(self, connection: Connection) -> list[tuple[str, str | None]]:
        return [(name, source) for name, source in connection.query(queries.VOLATILE_FUNCTIONS)]

    def _listing(self, view: str, beside: Schema, schemas: Collection[str]) -> str:
        names = self._in_lower_case(*schemas)
        in_database = f"lower(table_catalog) in {self._in_lower_case(beside.database)}"
        return f"{queries.LISTINGS[view]} where {in_database} and lower(table_schema) in {names}"

    def create_schema(self, connection: Writer, schema: Schema) -> None:
        super().create_schema(connection, _without_database(schema))

    def drop_schema(self, connection: Writer, schema: Schema) -> None:
        super().drop_schema(connection, _without_database(schema))

    def make_private(self, connection: Writer, relation: Relation) -> None:
        for (statement,) in connection.query(queries.REVOKES.format(relation=self.literal(relation))):
            connection.execute(statement)

    def purge_history(self, connection: Writer, table: Relation, history: StoredHistory) -> NotPurged | None:
        # For another role's table, VACUUM only warns.
        if not connection.query(queries.OWNED.format(relation=self.literal(table))):
            return NotPurged("only its owner can remove deleted rows from its files", "run this again as that role")
        # The planner's statistics hold samples of the values.
        connection.execute(f"vacuum (full, analyze) {table}")
        return None


def _without_database(schema: Schema) -> Schema:
    """CREATE SCHEMA and DROP SCHEMA accept no database."""
    return Schema("", schema.name, schema.marks)
