"""Reads every place afresh. The plan is one such reading, and the verification another."""

import csv
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from dbt_weir.analysis.facts import Facts
from dbt_weir.features.erase import rows
from dbt_weir.features.erase.catalog import read_catalog
from dbt_weir.features.erase.places import Extras, concerned, find_places, schemas_of
from dbt_weir.features.erase.treatment import Obstacle, Place
from dbt_weir.project.model import Node
from dbt_weir.state.erasures.receipts import Action, Copy
from dbt_weir.state.erasures.suppression_list import Finder
from dbt_weir.state.releases.history import read_history
from dbt_weir.state.releases.records import Release, ancestry, current
from dbt_weir.state.store import Store, store_of
from dbt_weir.warehouses.connection import QueryError, Writer
from dbt_weir.warehouses.erasing import Erasing, Past


class Site(Protocol):
    """The user's project on one target."""

    @property
    def connection(self) -> Writer:
        """It logs no statement and no error."""

    @property
    def facts(self) -> Facts: ...

    @property
    def extras(self) -> Extras: ...

    @property
    def ledger(self) -> Store: ...

    @property
    def target(self) -> str: ...

    @property
    def has_opted_in(self) -> bool:
        """Whether weir takes part in the project's builds."""

    def hashes(self, node_id: str) -> tuple[str, str]:
        """The definition and the inputs, as a build would record them."""

    def rebuild(self, node_ids: Sequence[str]) -> Mapping[str, str]:
        """Run these models, or store these tests' failures anew. Return why, for each that failed."""


class Sight(Struct, frozen=True):
    place: Place
    # The people's rows. None where no key finds them.
    rows: int | None = None
    is_empty: bool = False
    # A model's rows with a pseudonym beside a personal value, which a re-delivery or the model's own SQL put there.
    refilled: int = 0
    # How many of `rows` are other people's, and only refer to them.
    references: int = 0
    past: Past = Past()
    error: Obstacle | None = None


class Survey:
    def __init__(self, site: Site, engine: Erasing, subject: str) -> None:
        self._site, self._engine, self._subject = site, engine, subject
        self.held = concerned(site.facts, subject)
        nodes = site.facts.project.nodes
        self.required = rows.required_columns(nodes[key] for key in self.held)
        # A test of a model below them may have joined their rows in.
        self._sampled = set(self.held)
        for node in nodes.values():
            self._sampled.update([node.id] if self._sampled.intersection(node.parents) else ())

    def places(self) -> list[Place]:
        site = self._site
        catalog = read_catalog(site.connection, self._engine, schemas_of(site.facts, self._subject, site.extras))
        return find_places(site.facts, self._subject, catalog, site.extras)

    def look(self, place: Place, finder: Finder, is_theirs: Callable[[str], bool]) -> Sight:
        try:
            sight = self._count(place, finder, is_theirs)
            return replace(sight, past=self.past(place))
        except QueryError as error:
            return Sight(place, error=(f"it cannot be read: {error}", "load or build it, or grant this role access"))
        except (OSError, csv.Error):
            return Sight(place, error=("it cannot be read", "make `dbt seed` succeed"))

    def past(self, place: Place) -> Past:
        if place.listed is None or not place.is_table or place.action is Action.SHRED or place.kind is Copy.UNOWNED:
            return Past()
        return self._engine.past(self._site.connection, place.listed.spelled)

    def samples(self, place: Place, is_theirs: Callable[[str], bool]) -> list[str]:
        return rows.rejected_samples(self._site.connection, place, self._sampled, is_theirs)

    def _count(self, place: Place, finder: Finder, is_theirs: Callable[[str], bool]) -> Sight:
        if place.kind is Copy.SEED_FILE:
            cells = rows.seed_ids(*self._site.extras.seeds[place.node or ""], place.keys)
            return Sight(place, sum(any(map(is_theirs, row)) for row in cells))
        if place.kind is Copy.REJECTED_ROWS:
            return Sight(place, len(self.samples(place, is_theirs)))
        query = self._site.connection.query

        def count(condition: str) -> int:
            return int(query(f"select count(*) from {place.relation} where {condition}")[0][0])

        if place.kind is Copy.UNOWNED and place.doubt and not query(f"select 1 from {place.relation} limit 1"):
            return Sight(replace(place, doubt=None), is_empty=True)
        found = count(rows.theirs(place, finder, self.required)) if place.keys else None
        is_empty = place.opaque and place.is_table and not query(f"select 1 from {place.relation} limit 1")
        may_refill = place.keys and place.personal and place.kind not in (Copy.SOURCE, Copy.VIEW)
        refilled = count(rows.refilled(place, finder, self.required)) if may_refill else 0
        references = found - count(rows.own(place, finder)) if found and place.references else 0
        return Sight(place, found, is_empty, refilled, references)

    def rebuild(self, node_ids: Sequence[str]) -> Mapping[str, str]:
        """With the views that dbt would drop along with them. Return why, for each that failed."""
        chosen = set(node_ids)
        for node in self._site.facts.project.nodes.values() if self._engine.drops_views else ():
            if node.materialized in ("view", "ephemeral", "materialized_view") and chosen.intersection(node.parents):
                chosen.add(node.id)
        nodes = self._site.facts.project.nodes
        return self._site.rebuild([key for key in sorted(chosen) if key not in nodes or nodes[key].has_table])

    def history(self, node: Node) -> list[Release]:
        return read_history(self._site.connection, store_of(node, self._site.facts.project.adapter), node.id)

    def unsafe_to_run(self, node: Node) -> Obstacle | None:
        """Why running the model now might lose rows, or publish something else than an erasure."""
        again = "then run this again"
        if node.retired:
            return "it is retired", f"drop its table, {again}"
        if node.snapshot:
            return "a snapshot's history cannot be rebuilt", f"give it a key column, or drop it, {again}"
        if node.materialized not in ("table", "view", "external", "materialized_view"):
            fix = f"run `dbt build --full-refresh --select {node.name}`, {again}"
            proof = "" if self.history(node) else ". Only a gated model's rebuild is on record: add it to `gate.select`"
            return "rebuilding it could lose rows that its parents no longer have", fix + proof
        held = current(self.history(node))
        if held and (held.definition, held.inputs) != self._site.hashes(node.id):
            fix = f"run this with the code and --vars of its last build, or build it, {again}"
            return "its code or vars differ from its last release's", fix
        return None

    def rebuilt_at(self, node: Node) -> datetime | None:
        """When the rows that it has now were last made from nothing, if that is on record."""
        history = self.history(node)
        first = ancestry(history, "")[-1:] if current(history) else []
        return first[0].at if first and first[0].rebuilt else None
