"""Handles the places in which no key finds the people. Such a place is clean if it was built from clean parents."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timezone

from dbt_weir.features.erase.in_dbt.target import Target
from dbt_weir.features.erase.search import Searcher, SearchResult
from dbt_weir.features.erase.treatment import Obstacle, Place
from dbt_weir.project.model import Node
from dbt_weir.reports.terminal import some
from dbt_weir.state.erasures.receipts import Action, PlaceKind
from dbt_weir.state.releases.records import ancestry, current

_COPIES = (PlaceKind.KEPT_RELEASE, PlaceKind.LEFTOVER, PlaceKind.SEED_FILE, PlaceKind.STORED_FAILURES)
_NESTED_IDS = Obstacle("it has ids inside a struct or JSON", "erase those rows by hand")
_MODEL_NOT_CLEAN = Obstacle(
    "no key finds all of their data in it, and its model is not proved clean",
    "fix or build the model, and the next run drops this copy",
)


def now() -> datetime:
    return datetime.now(timezone.utc)


def is_unchangeable(found: SearchResult) -> bool:
    """Return whether it stores rows of theirs that weir will only read."""
    return bool(found.rows) and found.place.action is Action.CHECK and found.place.kind is not PlaceKind.VIEW


class Rebuilds:
    """Rebuilds what needs it, parents first. Without `apply` it only works out what it would do.

    `erased_at` is the time since which no key has found the people.
    """

    def __init__(self, target: Target, searcher: Searcher, erased_at: datetime, *, apply: bool) -> None:
        self._target, self._searcher, self._erased_at, self._apply = target, searcher, erased_at, apply
        self._nodes = target.facts.project.nodes
        # By node, since when it is clean, or None if it is not.
        self._clean_since: dict[str, datetime | None] = {}
        # By `Place.id`: what was rebuilt, what is to be dropped, and why the rest is not clean.
        self.rebuilt: set[str] = set()
        self.to_drop: set[str] = set()
        self.obstacles: dict[str, Obstacle] = {}

    def run(self, results: Sequence[SearchResult]) -> None:
        """`results` are from the search before any row was changed."""
        own = {found.place.node: found for found in results if found.place.kind not in _COPIES}
        for node in map(self._nodes.__getitem__, self._searcher.affected):
            linked = self._target.facts.linked_seed_or_source(node)
            table = own.get(node.id) or (own.get(linked.id) if linked else None)
            self._clean_since[node.id] = self._clean(node, table) if table else self._parents_clean_since(node.parents)
        for found in results:
            place = found.place
            if place.action is Action.DROP and place.kind is PlaceKind.UNOWNED:
                if found.rows or place.obstacle:
                    self.to_drop.add(place.id)
            elif place.action is Action.DROP and not found.is_empty:
                self._judge_copy(found, own.get(place.node))
            elif place.kind is PlaceKind.STORED_FAILURES and not found.is_empty:
                self._rebuild(place, self._target.tests[place.node or ""].parents, None)

    def _parents_clean_since(self, parents: Iterable[str]) -> datetime | None:
        times = [self._clean_since.get(parent, self._erased_at) for parent in parents]
        return max(filter(None, times), default=self._erased_at) if all(times) else None

    def _clean(self, node: Node, found: SearchResult) -> datetime | None:
        """Rebuild the node if it needs that. Return since when it is clean, or None if it is not."""
        place = found.place
        if found.error or (place.obstacle and place.action is not Action.REBUILD):
            return None
        if place.kind is PlaceKind.FILE and not place.has_unkeyed_data:
            return self._rebuild(place, node.parents, node) if found.rows or found.refilled else self._erased_at
        if node.materialized == "materialized_view" and found.rows:
            return self._rebuild(place, node.parents, node)
        if self._still_has_rows(found):
            return None
        if place.kind is PlaceKind.VIEW and place.unkeyed_columns:
            return self._parents_clean_since(node.parents)
        if not place.has_unkeyed_data or found.is_empty:
            return self._erased_at
        if not node.has_query:
            self.obstacles[place.id] = _NESTED_IDS
            return None
        parents_clean, built = self._parents_clean_since(node.parents), self._last_full_build(node)
        return built if parents_clean and built and built > parents_clean else self._rebuild(place, node.parents, node)

    def _still_has_rows(self, found: SearchResult) -> bool:
        if not self._apply:
            return is_unchangeable(found)
        return bool(found.rows) and self._searcher.search(found.place).rows != 0

    def _last_full_build(self, node: Node) -> datetime | None:
        """Return when its present rows were last built from nothing, if its release history says so."""
        history = self._target.history(node)
        oldest = ancestry(history, "")[-1:] if current(history) else []
        return oldest[0].at if oldest and oldest[0].rebuilt else None

    def _rebuild(self, place: Place, parents: Sequence[str], node: Node | None) -> datetime | None:
        """Rebuild a model, or with no `node` a test's stored failures. Return when, or None if it could not be done."""
        started = now()
        obstacle = self._try_to_build(place.node or "", parents, node)
        if obstacle is None:
            self.rebuilt.add(place.id)
            return started
        if place.unkeyed_columns:
            reason = f"{some(place.unkeyed_columns)} may be about somebody whose id is not in the row"
        else:
            reason = "no key finds all of their data in it" if place.has_unkeyed_data else "it must be written again"
        self.obstacles[place.id] = Obstacle(f"{reason}, and {obstacle.cause}", obstacle.fix)
        return None

    def _try_to_build(self, node_id: str, parents: Sequence[str], node: Node | None) -> Obstacle | None:
        if unclean := [self._nodes[key].name for key in parents if not self._parents_clean_since([key])]:
            return Obstacle(f"it is built from {some(unclean)}, which may hold them", "fix that first")
        if node and (obstacle := self._target.unsafe_to_run(node)):
            return obstacle
        error = self._target.rebuild([node_id]).get(node_id) if self._apply else None
        return Obstacle(f"its rebuild failed: {error}", "make `dbt build` succeed for it") if error else None

    def _judge_copy(self, copy: SearchResult, model: SearchResult | None) -> None:
        """A copy is dropped only once its model is clean, so that an unfinished erasure costs the user no release."""
        place = copy.place
        node, clean_since = self._nodes[place.node or ""], self._clean_since.get(place.node or "")
        filled = model if model and not model.is_empty else None
        # A build that was killed while it restored the table may have left the table's only rows in this copy.
        if clean_since is None or (place.kind is PlaceKind.LEFTOVER and not filled):
            self.obstacles[place.id] = _MODEL_NOT_CLEAN
            return
        name = place.table.relation.name.lower() if place.table else ""
        kept_at = min((release.at for release in self._target.history(node) if release.kept == name), default=None)
        is_of_clean_build = filled and filled.place.has_unkeyed_data and kept_at and kept_at >= clean_since
        if copy.rows or not is_of_clean_build:
            self.to_drop.add(place.id)
