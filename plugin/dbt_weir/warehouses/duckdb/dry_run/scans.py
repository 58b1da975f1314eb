"""The scans in a plan, with the watermarks that reach each and what may make it read less than the plan shows."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from dbt_weir.sql.plan_text import marked_filters
from dbt_weir.warehouses.duckdb.dry_run.keys import Keys
from dbt_weir.warehouses.duckdb.dry_run.plan import UNKNOWN_FORMAT, Node
from dbt_weir.warehouses.estimates import UnsizedError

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
_BARE_COLUMN = re.compile(r"[^()]+ [<>=]+ ")
_NO_WATERMARK = "a subquery that is not a plain watermark on a bare column may prune at run time"
_ENDS_EARLY = "a limit or sample may end a scan early"

# Identifies a scan in two plans of one query, whose joins may be in different orders.
_Identity = tuple[str, str, frozenset[str]]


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
    # The reasons why it may read less than its filters say, which make the estimate an upper bound.
    caveats: tuple[str, ...] = ()
    # The filters that it applies to each row before it reads the other columns.
    row_filters: tuple[str, ...] = ()
    # For a MERGE's destination: the columns that it reads of every row to find the matches, and the new rows' keys.
    key_columns: tuple[str, ...] = ()
    keys: Keys | None = None


@dataclass(frozen=True)
class Read:
    bytes: int
    caveats: tuple[str, ...] = ()
    # The bytes of each table, or of each scan of files.
    parts: tuple[tuple[str, int], ...] = ()


def find_scans(plan: Node, marked: Node | None = None) -> list[Scan]:
    """Return the scans of `plan`, first input first. `marked` is the same query's plan with its watermarks marked."""
    return _scans(plan, _watermarks(plan, marked) if marked else {})


def with_caveat(scans: Iterable[Scan], caveat: str) -> list[Scan]:
    return [scan if caveat in scan.caveats else replace(scan, caveats=(*scan.caveats, caveat)) for scan in scans]


def subquery_joins(plan: Node) -> int:
    return sum(joins_a_subquery(node) for node in plan.walk())


def _watermarks(plan: Node, marked: Node) -> dict[_Identity, tuple[str, ...]]:
    """Return the watermarks of each scan. Scans that cannot be told apart get only those that they all have."""
    # A filter that a scan cannot take stays just above it.
    above = {id(node.children[0]): node.text("Expression") for node in marked.walk() if node.name == "FILTER"}
    marks: defaultdict[_Identity, list[set[str]]] = defaultdict(list)
    for node in filter(_is_scan, marked.walk()):
        text = " ".join((node.text("Filters"), node.text("File Filters"), above.get(id(node), "")))
        marks[_identity(node)].append(set(marked_filters(text)))
    keys = [_identity(node) for node in filter(_is_scan, plan.walk())]
    return {key: tuple(sorted(set.intersection(*sets))) for key, sets in marks.items() if keys.count(key) == len(sets)}


def _scans(node: Node, watermarks: Mapping[_Identity, tuple[str, ...]]) -> list[Scan]:
    if _is_scan(node):
        return [_scan(node, watermarks.get(_identity(node), ()))]
    if (not node.children or node.name == "INOUT_FUNCTION") and _function(node) not in _READS_NOTHING:
        raise UnsizedError(f"{_function(node)} reads data of unknown size; load it into a table or Parquet first")
    found = []
    for place, child in enumerate(node.children):
        scans = _scans(child, watermarks)
        if place == 0 and _prunes(node):
            scans = _below_join(node, scans)
        elif "LIMIT" in node.name or "SAMPLE" in node.name or node.name == "TOP_N":
            scans = with_caveat(scans, _ENDS_EARLY)
        found += scans if _hands_filters_down(node, place) else [replace(scan, watermarks=()) for scan in scans]
    return found


def _scan(node: Node, watermarks: tuple[str, ...]) -> Scan:
    files = re.match(r"\d+", node.text("Scanning Files"))
    if node.name == "SEQ_SCAN" and not node.text("Table"):
        raise UnsizedError(UNKNOWN_FORMAT)
    return Scan(
        table=node.text("Table"),
        function=_function(node),
        projections=node.items("Projections"),
        filters=node.items("Filters"),
        file_filters=node.items("File Filters"),
        files_left=int(files[0]) if files else None,
        watermarks=watermarks,
        caveats=(_ENDS_EARLY,) if node.text("Sample Method") else (),
        row_filters=tuple(text for text in node.items("Filters") if "optional" not in text.lower()),
    )


def _below_join(join: Node, scans: list[Scan]) -> list[Scan]:
    """Give the scans of a join's first input their watermarks, or a caveat that the join may prune them."""
    if not joins_a_subquery(join):
        return with_caveat(scans, "a join may prune a scan at run time")
    if not _BARE_COLUMN.match(join.text("Conditions")):
        return with_caveat(scans, _NO_WATERMARK)
    # Each watermark is applied by one join, so a scan's watermarks all hold once that many joins lie above it.
    joins = subquery_joins(join.children[0]) + 1
    scans = [
        replace(scan, filters=scan.filters + scan.watermarks) if len(scan.watermarks) == joins else scan
        for scan in scans
    ]
    return scans if any(len(scan.watermarks) >= joins for scan in scans) else with_caveat(scans, _NO_WATERMARK)


def _hands_filters_down(node: Node, place: int) -> bool:
    """Whether a filter found at run time gets through `node` to that input. A constant filter gets further."""
    if node.name == "UNION":
        return True
    if node.name == "CTE":
        # Its first input is stored whole, and its second is the query that uses it.
        return place == 1
    is_distinct_on = "GROUP_BY" in node.name and '"first"(' in node.text("Aggregates")
    return place == 0 and not is_distinct_on and node.name not in ("ASOF_JOIN", "REC_CTE")


def _is_scan(node: Node) -> bool:
    return not node.children and (node.name == "SEQ_SCAN" or _function(node) in FILE_FUNCTIONS)


def _identity(node: Node) -> _Identity:
    return node.text("Table"), _function(node), frozenset(node.items("Projections"))


def _function(node: Node) -> str:
    return (node.text("Name") if node.name == "INOUT_FUNCTION" else node.text("Function") or node.name).lower()


def _prunes(node: Node) -> bool:
    return "JOIN" in node.name and node.text("Join Type") not in _KEEPS_EVERY_ROW


def joins_a_subquery(node: Node) -> bool:
    return _prunes(node) and "SUBQUERY" in node.text("Conditions")
