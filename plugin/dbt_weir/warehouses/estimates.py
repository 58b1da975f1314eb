"""What the engines' dry runs share."""

import re
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from dbt_weir.sql.watermarks import Value
from dbt_weir.warehouses.connection import Accuracy, Connection, Estimate, Merge, QueryError
from dbt_weir.warehouses.templates import Templates

_STANDARD = Templates()
_SOURCE = re.compile(r"\bDBT_INTERNAL_SOURCE\b", re.IGNORECASE)


class UnsizedError(Exception):
    """The query cannot be sized. The message says why, and quotes no data."""


def unknown(method: str, note: str) -> Estimate:
    return Estimate(None, Accuracy.UNKNOWN, method, note)


def read_watermark(
    connection: Connection, bound: str, is_cheap: Callable[[str], bool], sql: Templates = _STANDARD
) -> Value | None:
    """Evaluate a watermark such as `(select max(day) from orders)`, if `is_cheap` accepts the query for it."""
    outputs = f"{sql.type_of.format(column='bound')}, {sql.as_text.format(value='bound')}"
    query = f"select {outputs} from (select {bound} as bound) as watermark"
    try:
        if not is_cheap(query):
            return None
        [(type_name, text)] = connection.query(query)
    except (QueryError, UnsizedError):
        # A correlated subquery does not bind on its own. The plan without its value is still an upper bound.
        return None
    return None if text is None else Value(type_name, text)


def destination_query(merge: Merge, *, whole_rows: bool = False) -> str:
    """Return a SELECT that reads what the MERGE reads to find its matches."""
    filters = [f"({predicate}\n)" for predicate in merge.predicates if not _SOURCE.search(predicate)]
    # A predicate that compares with the batch prunes nothing in the plan, but its columns are read.
    compared = [_SOURCE.sub("DBT_INTERNAL_DEST", text) for text in merge.predicates if _SOURCE.search(text)]
    columns = "*" if whole_rows else ", ".join(f"({column}\n)" for column in (*merge.key, *compared))
    return f"select {columns} from {merge.relation} as DBT_INTERNAL_DEST where {' and '.join(filters) or 'true'}"


def total(estimates: Sequence[Estimate]) -> Estimate:
    """Add up estimates. The sum takes the accuracy and the note of the least accurate one."""
    weakest = max(estimates, key=lambda estimate: list(Accuracy).index(estimate.accuracy))
    if any(estimate.bytes is None for estimate in estimates):
        return replace(weakest, bytes=None, largest=None)
    largest = max(filter(None, (each.largest for each in estimates)), key=lambda scan: scan.bytes, default=None)
    return replace(weakest, bytes=sum(estimate.bytes or 0 for estimate in estimates), largest=largest)


def with_lookups(estimate: Estimate, read: int) -> Estimate:
    """Add the bytes that the model's Jinja read while it compiled."""
    return estimate if estimate.bytes is None else replace(estimate, bytes=estimate.bytes + read)
