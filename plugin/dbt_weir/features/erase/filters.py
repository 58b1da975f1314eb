"""Rewrites a query so that erased people whom a source has delivered again are not in its result.

The query reads each source as if it had just been erased again. A model that computes a key, or is the first to declare
one, is filtered on that key too, since its source may spell the id differently or have no `subject`.
"""

import json
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from dbt_weir.analysis.facts import Facts
from dbt_weir.analysis.subjects import subject_data
from dbt_weir.features.erase.rows import RowSql, required_columns
from dbt_weir.features.erase.treatment import Place, plan_place
from dbt_weir.project.graph import named_in_sql, with_descendants
from dbt_weir.project.model import Erasure, Node
from dbt_weir.project.values import last_part
from dbt_weir.sql.grouping import KeyedTable, with_full_grouping
from dbt_weir.sql.substitution import with_subquery
from dbt_weir.state.erasures.matcher import IdMatcher
from dbt_weir.state.erasures.receipts import Action
from dbt_weir.warehouses.catalog import Column
from dbt_weir.warehouses.connection import QueryError
from dbt_weir.warehouses.relation import Relation

# Returns the columns of a query, or raises QueryError.
Describe = Callable[[str], Sequence[Column]]
# Returns a table's `Engine.grouping_key`, or raises QueryError.
FindKey = Callable[[Relation], Sequence[str]]


def _filter_for(facts: Facts, node: Node, subject: str) -> Place | None:
    """Return what is done to this node's rows on their way into a model, if anything."""
    contents = subject_data(facts, node.id)
    # A shredded table keeps the erased ids.
    gets_ids = not node.has_query or any(subject_data(facts, key).strategy is Erasure.SHRED for key in node.parents)
    if not any(gets_ids or key in contents.declared_keys for key in contents.keys(subject)):
        return None
    place = plan_place(facts, node, subject, None, contents.strategy or Erasure.DELETE)
    if place.undecided:
        # Pseudonymising loses no row, whoever's it is.
        return replace(plan_place(facts, node, subject, None, Erasure.PSEUDONYMISE), undecided=place.undecided)
    return None if place.action is Action.SHRED else place


def is_filtered(facts: Facts, node: Node, subject: str) -> bool:
    """Return whether a build rewrites this model's SQL once somebody is erased."""
    nodes = facts.project.nodes
    parents = (nodes[key] for key in named_in_sql(node.parents, nodes))
    inputs = [parent for parent in parents if parent.materialized == "ephemeral" or not parent.has_query]
    return any(_filter_for(facts, facts.model(each.id).node, subject) for each in (node, *inputs))


class Filters:
    def __init__(
        self,
        facts: Facts,
        matchers: Sequence[IdMatcher],
        node_ids: Collection[str],
        describe: Describe,
        find_key: FindKey,
    ):
        self._nodes, self._engine = facts.project.nodes, facts.engine
        self._describe, self._find_key = describe, find_key
        # Lineage is not known downstream of this run's models, so every model downstream of a key counts.
        keyed = (key for key, node in self._nodes.items() if any(column.subject for column in node.columns))
        self._required = required_columns(self._nodes[key] for key in with_descendants(self._nodes, keyed))
        # By node, what is done to its rows for each subject.
        self.places: dict[str, list[tuple[IdMatcher, Place]]] = {}
        for key in node_ids:
            for matcher in matchers:
                if place := _filter_for(facts, facts.model(key).node, matcher.subject):
                    self.places.setdefault(key, []).append((matcher, place))

    def filter_query(self, node_id: str, original: str, ctes: Mapping[str, str]) -> str:
        """Rewrite a model's or a test's SQL. `ctes` has, by node, the definitions of the ephemeral models in it."""
        quote, dialect = self._engine.quote, self._engine.dialect
        exposed: set[str] = set()

        def subquery(key: str, table: str, words: Collection[str]) -> str:
            if key in ctes:
                query = f"select * from {table}"
                return self._filtered(key, query, columns_from=f"with {', '.join(ctes.values())}\n{query}")
            hidden = self._hidden_columns(table, dialect.pseudo_columns.intersection(words))
            exposed.update(hidden)
            return self._filtered(key, f"select {', '.join(['*', *map(quote, hidden)])} from {table}")

        sql = original
        for key, relation in self._filtered_inputs(ctes):
            if last_part(relation).lower() in sql.lower():
                sql = with_subquery(self._fully_grouped(sql, relation), dialect.name, relation, partial(subquery, key))
        if exposed:
            # In a subquery those columns are no longer hidden, so the query's own `*` would select them.
            names = ", ".join(quote(column.name) for column in self._describe(original))
            sql = f"select {names} from (\n{sql}\n) as weir_shown"
        return self._filtered(node_id, sql, columns_from=original)

    def filter_python(self, code: str) -> str:
        """dbt writes each relation that a Python model may read into its code as a JSON string."""
        for key, relation in self._filtered_inputs(()):
            if (name := json.dumps(relation)) in code:
                code = code.replace(name, json.dumps(f"({self._filtered(key, f'select * from {relation}')})"))
        return code

    def _filtered_inputs(self, ephemeral: Collection[str]) -> Iterable[tuple[str, str]]:
        """Return each node and its name in SQL. A name comes once, although a source may be a seed's table."""
        inputs = (self._nodes[key] for key in self.places if key in ephemeral or not self._nodes[key].has_query)
        return {name.lower(): (node.id, name) for node in inputs for name in node.relations}.values()

    def _fully_grouped(self, sql: str, relation: str) -> str:
        """A query may rely on a table's primary key, which the subquery in its place will lack."""
        table = Relation.find(relation)
        if not (table and table.schema and "group" in sql.lower() and (key := self._find_key(table))):
            return sql
        columns = {name: self._engine.can_group(kind) for name, kind in self._describe(f"select * from {table}")}
        return with_full_grouping(sql, self._engine.dialect.name, relation, KeyedTable(key, columns))

    def _hidden_columns(self, table: str, names: Collection[str]) -> list[str]:
        """Return those of these columns, such as `rowid`, that the table has although `*` leaves them out."""
        found = []
        for name in sorted(names):
            with suppress(QueryError):
                self._describe(f"select {self._engine.quote(name)} from {table}")
                if all(column.name.lower() != name for column in self._describe(f"select * from {table}")):
                    found.append(name)
        return found

    def _filtered(self, node_id: str, sql: str, columns_from: str | None = None) -> str:
        """`columns_from` is a query with the same columns, for `sql` that cannot or need not be described itself."""
        columns_from = columns_from or sql
        for matcher, place in self.places.get(node_id, ()):
            is_overwritten = place.references or place.action is Action.PSEUDONYMISE
            columns = self._describe(columns_from) if is_overwritten else ()
            joined, join = matcher.joined()
            sql = RowSql(place, joined, self._required, columns).as_if_erased(sql, join)
        return sql
