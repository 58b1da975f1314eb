"""Rewrites a query so that the erased people whom a source has delivered again are not in its result.

It reads each source as if it had just been erased again. A model that computes a key, or first declares one, is
filtered on that key too, since its source may spell the id otherwise, or have no `subject`.
"""

import json
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from dbt_weir.analysis.facts import Facts
from dbt_weir.analysis.subjects import holding
from dbt_weir.features.erase import rows
from dbt_weir.features.erase.catalog import Field
from dbt_weir.features.erase.treatment import Place, planned
from dbt_weir.project.graph import reach
from dbt_weir.project.model import Erasure, Node
from dbt_weir.project.values import last_part
from dbt_weir.sql.substitution import with_subquery
from dbt_weir.state.erasures.receipts import Action
from dbt_weir.state.erasures.suppression_list import Finder
from dbt_weir.warehouses.connection import QueryError
from dbt_weir.warehouses.quoting import quoted

# The names and types of a query's columns.
Describe = Callable[[str], Sequence[tuple[str, str]]]


def treatment(facts: Facts, node: Node, subject: str) -> Place | None:
    """What is done to its rows on their way into a model, if anything."""
    held = holding(facts, node.id)
    # A shredded table keeps their id.
    gets_ids = not node.has_query or any(holding(facts, key).strategy is Erasure.SHRED for key in node.parents)
    if not any(gets_ids or key in held.declared_keys for key in held.keys(subject)):
        return None
    place = planned(facts, node, subject, None, held.strategy or Erasure.DELETE)
    if place.undecided:
        # This loses no row, whoever's it is.
        blanked = planned(facts, node, subject, None, Erasure.PSEUDONYMISE)
        return replace(blanked, undecided=place.undecided)
    return None if place.action is Action.SHRED else place


def is_filtered(facts: Facts, node: Node, subject: str) -> bool:
    """Whether a build rewrites this model's SQL, once somebody is erased."""
    nodes = facts.project.nodes
    inlined = reach([node.id], lambda key: [p for p in nodes[key].parents if nodes[p].materialized == "ephemeral"])
    inputs = [parent for key in inlined for parent in nodes[key].parents if not nodes[parent].has_query]
    return any(treatment(facts, facts.model(key).node, subject) for key in (*inlined, *inputs))


def _hidden_columns(table: str, names: Collection[str], describe: Describe) -> list[str]:
    """Those of these columns, such as `rowid`, that the table has although `*` leaves them out. A view has none."""
    found = []
    for name in sorted(names):
        with suppress(QueryError):
            describe(f"select {quoted(name)} from {table}")
            found += [] if name in (column.lower() for column, _ in describe(f"select * from {table}")) else [name]
    return found


class Filters:
    """`places` has, by node, what is done for each subject."""

    def __init__(self, facts: Facts, finders: Sequence[Finder], node_ids: Collection[str]) -> None:
        self._nodes, self._dialect = facts.project.nodes, facts.warehouse.dialect
        # Lineage below the models of this run is not known, so every model below a key counts.
        below: set[str] = set()
        for node in self._nodes.values():
            if below.intersection(node.parents) or any(column.subject for column in node.columns):
                below.add(node.id)
        self._required = rows.required_columns(self._nodes[key] for key in below)
        self.places: Mapping[str, list[tuple[Finder, Place]]] = {
            key: found
            for key in node_ids
            if (found := [(f, place) for f in finders if (place := treatment(facts, facts.model(key).node, f.subject))])
        }

    def of_query(self, node_id: str, sql: str, ctes: Mapping[str, str], describe: Describe) -> str:
        """A model's or a test's SQL. `ctes` has, by node, the definitions of the ephemeral models in it."""
        written, added = sql, set[str]()

        def subquery(key: str, read: str, words: Collection[str]) -> str:
            if key in ctes:
                described = f"with {', '.join(ctes.values())}\nselect * from {read}"
                return self._without_them(key, f"select * from {read}", partial(describe, described))
            hidden = _hidden_columns(read, self._dialect.pseudo_columns.intersection(words), describe)
            added.update(hidden)
            return self._of_table(key, f"select {', '.join(['*', *map(quoted, hidden)])} from {read}", describe)

        for key, relation in self._relations(ctes):
            if last_part(relation).lower() in sql.lower():
                sql = with_subquery(sql, self._dialect.name, relation, partial(subquery, key))
        if added:
            # In a subquery they are hidden no more, so the query's own `*` would select them.
            sql = f"select {', '.join(quoted(name) for name, _ in describe(written))} from (\n{sql}\n) as weir_shown"
        return self._without_them(node_id, sql, partial(describe, written))

    def of_python(self, code: str, describe: Describe) -> str:
        """dbt writes each relation that a Python model may read as a JSON string."""
        for key, relation in self._relations(()):
            if (name := json.dumps(relation)) in code:
                code = code.replace(name, json.dumps(f"({self._of_table(key, f'select * from {relation}', describe)})"))
        return code

    def _relations(self, ephemeral: Collection[str]) -> Iterable[tuple[str, str]]:
        """Each once, although a source may be a seed's table."""
        inputs = (
            node for node in map(self._nodes.__getitem__, self.places) if node.id in ephemeral or not node.has_query
        )
        return {name.lower(): (node.id, name) for node in inputs for name in node.relations}.values()

    def _of_table(self, node_id: str, sql: str, describe: Describe) -> str:
        return self._without_them(node_id, sql, partial(describe, sql))

    def _without_them(self, node_id: str, sql: str, columns: Callable[[], Sequence[tuple[str, str]]]) -> str:
        for finder, place in self.places.get(node_id, ()):
            is_overwritten = place.references or place.action is Action.PSEUDONYMISE
            fields = {name.lower(): Field(name, kind, True) for name, kind in (columns() if is_overwritten else ())}
            sql = rows.without_them(place, fields, finder, self._required, f"(\n{sql}\n)")
        return sql
