"""The scans in a DuckDB plan, and what may make each read less than the plan shows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import msgspec

from dbt_weir.ports import Connection
from dbt_weir.sql.plan_text import marked_filters

PARQUET_FUNCTIONS = frozenset({"read_parquet", "parquet_scan"})
FILE_FUNCTIONS = PARQUET_FUNCTIONS | {
    *("read_csv", "read_csv_auto", "read_text", "read_blob"),
    *("read_json", "read_json_auto", "read_json_objects", "read_json_objects_auto"),
    *("read_ndjson", "read_ndjson_auto", "read_ndjson_objects"),
}
# Rows made from arguments, from the catalog, or from another part of the plan. COLUMN_DATA_SCAN and EMPTY_RESULT
# also stand where the optimizer answered from statistics, and then the real query reads no data either.
_READS_NOTHING = frozenset(
    {
        *("column_data_scan", "empty_result", "dummy_scan", "expression_scan", "chunk_scan"),
        *("cte_scan", "rec_cte_scan", "rec_rec_cte_scan", "delim_scan"),
        *("range", "generate_series", "unnest", "repeat", "repeat_row", "json_each", "json_tree", "glob"),
        *("duckdb_tables", "duckdb_views", "duckdb_columns", "duckdb_schemas", "duckdb_databases"),
        *("duckdb_constraints", "duckdb_indexes", "pragma_table_info"),
    }
)
# These joins must look at every row of their first input; the others pass it a filter made from the second.
_KEEPS_EVERY_ROW = frozenset({"LEFT", "FULL", "OUTER", "ANTI", "MARK", "SINGLE"})
_FINDS_EXTREMES = frozenset({"PROJECTION", "FILTER", "UNGROUPED_AGGREGATE", "CROSS_PRODUCT", "CTE", "LIMIT"})
_UNKNOWN_FORMAT = "the plan is in an unknown format; use DuckDB 2 with the default explain_output"


class UnsizedError(Exception):
    """The query cannot be sized. The message gives the cause, and holds no data."""


class _Node(msgspec.Struct, frozen=True):
    name: str
    children: list["_Node"]
    extra_info: dict[str, Any] = {}

    def text(self, key: str) -> str:
        return " ".join(self.items(key))

    def items(self, key: str) -> tuple[str, ...]:
        value = self.extra_info.get(key) or []
        return tuple(map(str, value)) if isinstance(value, list) else (str(value),)

    def walk(self) -> Iterator["_Node"]:
        pending = [self]
        while pending:
            node = pending.pop()
            yield node
            pending.extend(node.children)


@dataclass(frozen=True)
class Scan:
    """One read of a table (by its quoted name) or of files (by the function that reads them)."""

    table: str
    function: str
    projections: tuple[str, ...]
    filters: tuple[str, ...]
    file_filters: tuple[str, ...]
    # How many files the plan's file filters leave, if it has any.
    files_left: int | None
    # Filters that hold if a join above hands its watermark down.
    watermarks: tuple[str, ...] = ()
    # Why it may read less than its filters say.
    doubts: tuple[str, ...] = ()


@dataclass(frozen=True)
class Read:
    bytes: int
    doubts: tuple[str, ...] = ()


@dataclass(frozen=True)
class Plan:
    sql: str
    scans: tuple[Scan, ...]
    joins_a_subquery: bool
    only_finds_extremes: bool

    def doubted(self, doubt: str) -> "Plan":
        return replace(self, scans=tuple(_doubted(list(self.scans), doubt)))


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def explain(connection: Connection, sql: str) -> Plan:
    _require_one_select(connection, sql)
    outputs = {row[0]: row[1] for row in connection.query(f"explain (format json) {sql}")}
    try:
        [root] = msgspec.json.decode(outputs["physical_plan"], type=list[_Node])
        scans = _scans(root)
    except (KeyError, ValueError, msgspec.DecodeError) as error:
        raise UnsizedError(_UNKNOWN_FORMAT) from error
    except RecursionError as error:
        raise UnsizedError("the plan is nested too deeply; split the model") from error
    return Plan(
        sql,
        tuple(scans),
        joins_a_subquery=any(_joins_a_subquery(node) for node in root.walk()),
        only_finds_extremes=all(_finds_extremes(node) for node in root.walk()),
    )


def _require_one_select(connection: Connection, sql: str) -> None:
    """Ask DuckDB's own parser, since EXPLAIN runs a second statement, and the query that finds a PIVOT's columns."""
    [(version, error, statements)] = connection.query(
        "select version(), tree ->> 'error_type', json_array_length(tree, 'statements') "
        f"from (select json_serialize_sql({literal(sql)}) as tree)"
    )
    if version.startswith(("v0.", "v1.")):
        raise UnsizedError(f"DuckDB {version} has other plans and statistics; upgrade to DuckDB 2")
    if error == "parser":
        raise UnsizedError("DuckDB cannot parse it; run the model to see why")
    if error or statements != 1:
        raise UnsizedError("it is not a single SELECT; remove other statements, and give each PIVOT an IN list")


def _scans(node: _Node) -> list[Scan]:
    """Return the scans under `node`, first input first."""
    name = node.name.strip()
    function = (node.text("Name") if name == "INOUT_FUNCTION" else node.text("Function") or name).lower()
    if not node.children and (name == "SEQ_SCAN" or function in FILE_FUNCTIONS):
        return [_scan(node, function)]
    if (not node.children or name == "INOUT_FUNCTION") and function not in _READS_NOTHING:
        raise UnsizedError(f"{function} reads data of unknown size; load it into a table or Parquet first")
    inputs = [_scans(child) for child in node.children]
    if name == "FILTER" and not node.children[0].children:
        # A filter that the scan cannot take stays just above it.
        marks = tuple(marked_filters(node.text("Expression")))
        inputs[0] = [replace(scan, watermarks=scan.watermarks + marks) for scan in inputs[0]]
    elif _prunes(node):
        inputs[0] = _probed(node, inputs[0])
    elif "LIMIT" in name or "SAMPLE" in name or name == "TOP_N":
        inputs[0] = _doubted(inputs[0], "a limit or sample may end a scan early")
    return [scan for scans in inputs for scan in scans]


def _scan(node: _Node, function: str) -> Scan:
    if node.name.strip() == "SEQ_SCAN" and not node.text("Table"):
        raise UnsizedError(_UNKNOWN_FORMAT)
    filters, file_filters = node.items("Filters"), node.items("File Filters")
    files = node.text("Scanning Files")
    return Scan(
        table=node.text("Table"),
        function=function,
        projections=node.items("Projections"),
        filters=filters,
        file_filters=file_filters,
        files_left=int(files.split("/")[0]) if files else None,
        watermarks=tuple(marked_filters(" ".join(filters + file_filters))),
        doubts=("a limit or sample may end a scan early",) if node.text("Sample Method") else (),
    )


def _probed(join: _Node, scans: list[Scan]) -> list[Scan]:
    """Give the scans of a join's first input their watermarks, or the doubt that the join leaves."""
    if not _joins_a_subquery(join):
        return _doubted(scans, "a join may prune a scan at run time")
    scans = [replace(scan, filters=tuple(dict.fromkeys(scan.filters + scan.watermarks))) for scan in scans]
    subqueries = sum(_joins_a_subquery(node) for node in join.children[0].walk()) + 1
    if any(len(scan.watermarks) >= subqueries for scan in scans):
        return scans
    return _doubted(scans, "a subquery may prune a scan at run time, and is no plain watermark on a bare column")


def _doubted(scans: list[Scan], doubt: str) -> list[Scan]:
    return [replace(scan, doubts=(*scan.doubts, doubt)) if doubt not in scan.doubts else scan for scan in scans]


def _prunes(node: _Node) -> bool:
    return "JOIN" in node.name and node.text("Join Type") not in _KEEPS_EVERY_ROW


def _joins_a_subquery(node: _Node) -> bool:
    return _prunes(node) and "SUBQUERY" in node.text("Conditions")


def _finds_extremes(node: _Node) -> bool:
    if not node.children:
        return True
    # A scalar subquery is wrapped in first() and count_star().
    cheap = all(
        call.lstrip('"').startswith(("min(", "max(", "first", "count_star(")) for call in node.items("Aggregates")
    )
    return cheap and node.name.strip() in _FINDS_EXTREMES and (len(node.children) == 1 or _yields_one_row(node))


def _yields_one_row(node: _Node) -> bool:
    if node.name == "UNGROUPED_AGGREGATE":
        return True
    if not node.children:
        return node.name in ("DUMMY_SCAN", "CTE_SCAN", "COLUMN_DATA_SCAN")
    return all(_yields_one_row(child) for child in node.children)
