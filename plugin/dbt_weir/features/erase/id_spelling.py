"""Finds the keys that a project's models normalise, so that `aB` and `AB`, or `007` and `7`, become one id."""

from enum import Enum

from dbt_weir.analysis.facts import Facts
from dbt_weir.analysis.subjects import outputs
from dbt_weir.features.erase.row_owners import keys_of
from dbt_weir.project.model import Node
from dbt_weir.sql.lineage_rewrites import without_case_changes, without_zero_changes
from dbt_weir.sql.values import Flow


class Change(Enum):
    CASE = "letter case"
    ZEROS = "leading zeros"


_REWRITES = {Change.CASE: without_case_changes, Change.ZEROS: without_zero_changes}


def normalised_keys(facts: Facts, node_id: str, change: Change) -> frozenset[str]:
    """Return the lower-case keys to which this model, or one upstream of it, has made this change."""
    return facts.per_node(_find)(node_id).get(change, frozenset())


def _find(facts: Facts, node: Node) -> dict[Change, frozenset[str]]:
    keys, found = keys_of(facts, node.id), {}
    if not (keys and node.has_query):
        return {}
    parents = {key: keys_of(facts, key) for key in facts.columns.of(node.id).inputs(node) if key != node.id}

    def inputs(change: Change | None) -> dict[str, set[tuple[str, str]]]:
        columns = facts.reanalyse(node, _REWRITES[change]) if change else facts.columns.of(node.id)
        return {
            name.lower(): {
                (e.node, e.column.lower()) for e in value.edges if e.flow <= Flow.DERIVED and e.node in parents
            }
            for name, value in outputs(facts, columns, parents)
        }

    # Where a column mixes the id with other values, only what happens to the id counts.
    ids = {key: {(of, c) for of, c in reads if c in parents[of]} or reads for key, reads in inputs(None).items()}
    for change in Change:
        unchanged = inputs(change)
        found[change] = frozenset(
            key
            for key in keys.intersection(unchanged)
            if ids.get(key) and all(c in normalised_keys(facts, of, change) for of, c in unchanged[key] & ids[key])
        )
    return found
