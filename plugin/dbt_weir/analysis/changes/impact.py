"""What reads a column or a node, at any remove: models by column lineage, and then tests, metrics and exposures."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property

from dbt_weir.analysis.changes.change import Effect
from dbt_weir.analysis.facts import Facts
from dbt_weir.project.consumers import Consumer, words
from dbt_weir.project.model import Node
from dbt_weir.sql.values import Edge

# Of one node, the columns that may change, in lower case. None stands for its rows, and so for all of them.
Touched = frozenset[str] | None


class Impact:
    def __init__(self, facts: Facts, consumers: Iterable[Consumer]) -> None:
        self._facts, self._nodes = facts, facts.project.nodes
        self._order = {key: index for index, key in enumerate(self._nodes)}
        self.consumers = {consumer.id: consumer for consumer in consumers}
        self._children: dict[str, list[str]] = defaultdict(list)
        for node in self._nodes.values():
            for parent in node.parents:
                self._children[parent].append(node.id)

    @cached_property
    def _readers(self) -> Mapping[str, list[Consumer]]:
        readers = defaultdict(list)
        for consumer in self.consumers.values():
            for key in {*consumer.reads, *consumer.through}:
                readers[key].append(consumer)
        return readers

    def affected(self, node_id: str, effect: Effect) -> tuple[str, ...]:
        """Models come first, parents before children. The node itself is left out, and its tests are not."""
        touched = self.spread(node_id, effect)
        # Where only the readers must be looked at again, their own readers need not be.
        read = touched if effect.spreads else {node_id: touched[node_id]} if touched else {}
        return (*(key for key in touched if key != node_id), *self._consumers_of(read))

    def spread(self, node_id: str, effect: Effect) -> dict[str, Touched]:
        if not (effect.rows or effect.columns):
            return {}
        touched: dict[str, Touched] = {node_id: None if effect.rows else effect.columns}
        pending = sorted((self._order[key], key) for key in self._children[node_id])
        queued = {key for _, key in pending}
        while pending:
            _, key = heapq.heappop(pending)
            found = self._touched(self._nodes[key], touched)
            if found is None or found:
                touched[key] = found
                for child in self._children[key] if effect.spreads else ():
                    if child not in queued:
                        queued.add(child)
                        heapq.heappush(pending, (self._order[child], child))
        return touched

    def _touched(self, node: Node, touched: Mapping[str, Touched]) -> Touched:
        parents = {key: columns for key in node.parents if (columns := touched.get(key, frozenset())) != frozenset()}
        known = {key: columns for key, columns in parents.items() if columns}
        if len(known) < len(parents):
            return None
        names = frozenset().union(*known.values())
        reading = self._facts.readings.of(node.id)
        shape = reading.shape

        def reaches(edges: Iterable[Edge]) -> bool:
            return any(edge.column.lower() in known.get(edge.node, ()) for edge in edges)

        hidden_branch = node.incremental and not reading.ordinary and not names.isdisjoint(words(node.raw_code))
        if reading.blind or hidden_branch or reaches(shape.rows) or any(not (r.node or r.listed) for r in shape.rests):
            return None
        values = zip(shape.names, shape.values, strict=True)
        found = {name.lower() for name, value in values if value.gap or reaches(value.edges)}
        for rest in shape.rests:
            found |= known.get(rest.node or "", frozenset()) - rest.excluded - reading.index.keys()
        # A snapshot makes a row of each change, and a merge finds its rows by their key.
        is_key = node.incremental and not found.isdisjoint(words(node.incremental.unique_key))
        return None if found and (node.snapshot or is_key) else frozenset(found)

    def _consumers_of(self, touched: Mapping[str, Touched]) -> list[str]:
        found = {
            consumer.id: None
            for key, columns in touched.items()
            for consumer in self._readers.get(key, ())
            if columns is None or (read := consumer.reads[key]) is None or not read.isdisjoint(columns)
        }
        pending = list(found)
        for key in pending:
            more = [consumer.id for consumer in self._readers.get(key, ()) if consumer.id not in found]
            found |= dict.fromkeys(more)
            pending += more
        return sorted(found)

    def needing(self, node_id: str, column: str) -> list[str]:
        """The consumers that name this column, and fail without it."""
        return [
            consumer.id
            for consumer in self._readers.get(node_id, ())
            if column in {name.lower().partition(".")[0] for name in consumer.needs.get(node_id, ())}
        ]
