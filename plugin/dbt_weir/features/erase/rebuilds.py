"""The places in which no key finds the person. Such a place is clean if it was built after its parents were."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime, timezone

from dbt_weir.features.erase.survey import Sight, Site, Survey
from dbt_weir.features.erase.treatment import Obstacle, Place
from dbt_weir.project.model import Kind, Node
from dbt_weir.reports.terminal import some
from dbt_weir.state.erasures.receipts import Action, Copy

_COPIES = (Copy.KEPT_RELEASE, Copy.LEFTOVER, Copy.SEED_FILE, Copy.STORED_FAILURES)
# Rebuilds a model or a test's failures, and returns why it could not.
Build = Callable[[str], str | None]


def now() -> datetime:
    return datetime.now(timezone.utc)


class Rebuilds:
    """Walks the graph once, from `erased_at`, when the keys last found somebody. `build` does the work, or pretends."""

    def __init__(self, site: Site, survey: Survey, erased_at: datetime, build: Build) -> None:
        self._site, self._survey, self._erased_at, self._build = site, survey, erased_at, build
        self._nodes = site.facts.project.nodes
        # Since when each node is clean. None if it is not.
        self._clean: dict[str, datetime | None] = {}
        # By relation: what was rebuilt, what is to be dropped, and why the rest is not clean.
        self.rebuilt: set[str] = set()
        self.outdated: set[str] = set()
        self.left: dict[str, Obstacle] = {}

    def walk(self, sights: Sequence[Sight], holds: Callable[[Sight], bool]) -> None:
        """`holds` says whether a key still finds the people in a place."""
        own = {sight.place.node: sight for sight in sights if sight.place.kind not in _COPIES}
        for node_id in self._survey.held:
            node, twin = self._nodes[node_id], self._site.facts.twin(self._nodes[node_id])
            sight = own.get(node_id) or (own.get(twin.id) if twin else None)
            self._clean[node_id] = self._since(node, sight, holds) if sight else self._after(node.parents)
        tests = {test.id: test for test in self._site.extras.tests}
        for sight in sights:
            if sight.place.action is Action.DROP and sight.place.kind is Copy.UNOWNED:
                self.outdated.update([sight.place.relation] if sight.rows or sight.place.doubt else ())
            elif sight.place.action is Action.DROP:
                self._judge_copy(sight, own)
            elif sight.place.kind is Copy.STORED_FAILURES and not sight.is_empty:
                self._rebuild(sight.place, tests[sight.place.node or ""].parents, None)

    def _after(self, parents: Iterable[str]) -> datetime | None:
        times = [self._clean.get(parent, self._erased_at) for parent in parents]
        return max(filter(None, times), default=self._erased_at) if all(times) else None

    def _since(self, node: Node, sight: Sight, holds: Callable[[Sight], bool]) -> datetime | None:
        place = sight.place
        if sight.error or (place.doubt and place.action is not Action.REBUILD):
            return None
        if place.kind is Copy.FILE and not place.opaque:
            return self._rebuild(place, node.parents, node) if sight.rows or sight.refilled else self._erased_at
        if holds(sight):
            return None
        if place.kind is Copy.VIEW and place.strays:
            return self._after(node.parents)
        if not place.opaque or sight.is_empty:
            return self._erased_at
        if node.kind in (Kind.SOURCE, Kind.SEED):
            self.left[place.relation] = "it has ids inside a struct or JSON", "erase those rows by hand"
            return None
        after, built = self._after(node.parents), self._survey.rebuilt_at(node)
        return built if after and built and built > after else self._rebuild(place, node.parents, node)

    def _rebuild(self, place: Place, parents: Sequence[str], node: Node | None) -> datetime | None:
        started, lead = now(), "no key finds all of their data in it" if place.opaque else "it must be written again"
        if place.strays:
            lead = f"{some(place.strays)} may be about somebody whose id is not in the row"
        if dirty := [self._nodes[key].name for key in parents if self._clean.get(key, started) is None]:
            obstacle: Obstacle | None = f"it is built from {some(dirty)}, which may hold them", "fix that first"
        elif not (obstacle := self._survey.unsafe_to_run(node) if node else None):
            error = self._build(place.node or "")
            obstacle = (f"its rebuild failed: {error}", "make `dbt build` succeed for it") if error else None
        if obstacle:
            self.left[place.relation] = f"{lead}, and {obstacle[0]}", obstacle[1]
            return None
        self.rebuilt.add(place.relation)
        return started

    def _judge_copy(self, sight: Sight, own: Mapping[str | None, Sight]) -> None:
        """A copy is dropped only once its model is clean, so that no doubt of ours costs the user a release."""
        place = sight.place
        node, clean = self._nodes[place.node or ""], self._clean.get(place.node or "")
        if sight.is_empty:
            return
        # A run that was killed while it put the table back may have left its only rows in this copy.
        has_rows = node.id in own and not own[node.id].is_empty
        if clean is None or (place.kind is Copy.LEFTOVER and not has_rows):
            cause = "no key finds all of their data in it, and its model is not proved clean"
            self.left[place.relation] = cause, "fix or build the model, and the next run drops this copy"
            return
        table = place.listed.name[2] if place.listed else ""
        made = [release.at for release in self._survey.history(node) if release.kept == table]
        is_opaque = has_rows and own[node.id].place.opaque
        if not (is_opaque and made and min(made) >= clean and not sight.rows):
            self.outdated.add(place.relation)
