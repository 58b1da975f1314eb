"""Plans an erasure, or carries it out and verifies it. Every run covers all who were erased before, and so resumes."""

import secrets
from collections.abc import Callable, Collection, Iterator, Sequence
from datetime import datetime

from msgspec.structs import replace

from dbt_weir.errors import InputError
from dbt_weir.features.erase import rows
from dbt_weir.features.erase.catalog import name_of, view_text
from dbt_weir.features.erase.keeping_out import is_filtered
from dbt_weir.features.erase.rebuilds import Rebuilds, now
from dbt_weir.features.erase.request import Request, sort_ids
from dbt_weir.features.erase.storage import replay_steps, rewrite_steps
from dbt_weir.features.erase.survey import Sight, Site, Survey
from dbt_weir.features.erase.treatment import DECLARE_OWNER, IN_PLACE, Obstacle, Place
from dbt_weir.project.model import Node
from dbt_weir.reports.terminal import count, some
from dbt_weir.state.erasures.receipts import Action, Copy, Receipt, State, Step, append_receipt, read_receipts
from dbt_weir.state.erasures.suppression_list import (
    Entry,
    Finder,
    Spelling,
    applies_record,
    create_ledger,
    read_record,
    suppress,
)
from dbt_weir.state.releases.kept import note_erasure
from dbt_weir.state.store import store_of
from dbt_weir.warehouses.connection import QueryError
from dbt_weir.warehouses.erasing import erasing_for
from dbt_weir.warehouses.quoting import quoted

_SAMPLES_AT_ONCE = 200
_AGAIN = "run this again"


class Erasure:
    """Making one only reads."""

    def __init__(self, site: Site, request: Request) -> None:
        self._site, self._connection, self._request = site, site.connection, request
        self._nodes = site.facts.project.nodes
        self._engine = erasing_for(site.facts.project.adapter)
        self._survey = Survey(site, self._engine, request.subject)
        self._load_record(())
        if not request.ids and not self._record.pseudonyms:
            raise InputError(f"no {request.subject}", "has been erased here yet", "give --id or --ids-from")
        places = self._survey.places()
        self._ids = sort_ids(site, request, self._record, self._finder, places)
        self._load_record(self._ids.new)
        self._is_idle = bool(request.ids) and len(self._ids.unmatched) == len(request.ids)
        receipts = read_receipts(self._connection, site.ledger)
        self._earlier = [receipt for receipt in receipts if receipt.subject == request.subject]
        merged = self._ids.merged.union(*(receipt.merged for receipt in self._earlier[-1:]))
        places = [_needing_a_rebuild(place) if place.relation in merged else place for place in places]
        self._before = [] if self._is_idle else [self._look(place) for place in places]
        _require_clear_treatment(self._before, self._survey.required)
        # By relation: why its rows could not be changed, and why its storage could not be cleared of them.
        self._failed: dict[str, Obstacle] = {}
        self._unpurged: dict[str, Obstacle] = {}
        self._receipt = Receipt(
            id=secrets.token_hex(6),
            subject=request.subject,
            target=site.target,
            at=now(),
            decision=State.PLANNED,
            given=len({one.text for one in request.ids}),
            added=len(self._ids.new),
            unmatched=self._ids.unmatched,
            merged=tuple(sorted(merged)),
        )

    def _load_record(self, pending: Sequence[Entry]) -> None:
        subject, ledger = self._request.subject, self._site.ledger
        self._record = record = read_record(self._connection, ledger, subject)
        self._pending = frozenset(record.digest(text, one.spelling) for one in pending for text in one.texts)
        self._finder = Finder(
            engine=self._engine,
            ledger=ledger,
            subject=subject,
            stand_in_key=record.stand_in_key,
            pending=tuple(self._pending),
        )

    def _is_theirs(self, text: str) -> bool:
        digests = [self._record.digest(text, spelling) for spelling in Spelling]
        return any(digest in self._record.pseudonyms or digest in self._pending for digest in digests)

    def _look(self, place: Place) -> Sight:
        return self._survey.look(place, self._finder, self._is_theirs)

    def plan(self) -> Receipt:
        if self._is_idle:
            return self._receipt

        def stays(sight: Sight) -> bool:
            return bool(sight.rows and sight.place.action is Action.CHECK and sight.place.kind is not Copy.VIEW)

        rebuilds = Rebuilds(self._site, self._survey, self._erased_before() or now(), lambda node_id: None)
        rebuilds.walk(self._before, stays)
        steps = []
        for sight in self._before:
            place = sight.place
            doubt = None if place.relation in rebuilds.outdated else place.doubt
            left = sight.error or (place.if_found if stays(sight) else None) or doubt
            left = left or rebuilds.left.get(place.relation)
            is_lasting = sight.past.foreign or (sight.past and place.action is Action.CHECK)
            steps.append(_step(sight, rebuilds, left or (_past_obstacle(sight) if is_lasting else None)))
        steps += self._replays([sight.place for sight in self._before], apply=False)
        views = [view.name for view in self._stale_views()]
        notes = [f"To apply the suppression record, it creates these views again: {some(views)}."] if views else []
        return replace(self._receipt, steps=tuple(steps), notes=(*self._warnings(), *notes, *self._notes()))

    def apply(self, say: Callable[[str], None]) -> Receipt:
        if self._is_idle:
            return replace(self._receipt, decision=State.NOT_VERIFIED)
        connection, ledger, erased_before = self._connection, self._site.ledger, self._erased_before()
        for warning in self._warnings():
            say(warning)
        create_ledger(connection, ledger)
        append_receipt(connection, ledger, replace(self._receipt, decision=State.UNFINISHED))
        self._load_record(())
        suppress(connection, ledger, self._record, self._ids.new, self._receipt.id)
        self._load_record(())
        self._change_rows()
        notes = list(self._refresh_views())
        erased_at = erased_before or now()
        rebuilds = self._rebuild(erased_at)
        places = self._survey.places()
        self._purge(places, rebuilds)
        after = [self._look(place) for place in places]
        steps = (*self._verified(after, rebuilds), *self._replays(places, apply=True))
        steps += tuple(rewrite_steps(connection, self._finder, places))
        is_proved = not self._ids.unmatched and not any(step.left for step in steps)
        receipt = replace(
            self._receipt,
            decision=State.APPROVED if is_proved else State.NOT_VERIFIED,
            erased_at=None if any(map(_may_feed, after)) else erased_at,
            merged=tuple(step.relation for step in steps if step.left and step.relation in self._receipt.merged),
            steps=steps,
            notes=(*notes, *self._notes()),
        )
        try:
            append_receipt(connection, ledger, receipt)
        except QueryError:
            # After a full disk DuckDB may refuse every statement. The stored receipt then stays unfinished.
            if not any(step.left and step.kind is Copy.DATABASE_FILE for step in steps):
                raise
        return receipt

    def _replays(self, places: Sequence[Place], *, apply: bool) -> Iterator[Step]:
        return replay_steps(self._connection, self._site.facts.project.adapter, self._finder, places, apply=apply)

    def _erased_before(self) -> datetime | None:
        """Since when no key has found anybody, unless one does now."""
        if self._ids.new or any(map(_may_feed, self._before)):
            return None
        return self._earlier[-1].erased_at if self._earlier else None

    def _change_rows(self) -> None:
        """Children first. A foreign key may still hold a row back until another table has changed."""
        waiting = [s for s in reversed(self._before) if (s.rows or s.refilled) and s.place.action in IN_PLACE]
        while waiting:
            failed = [sight for sight in waiting if not self._attempt(sight.place, self._change, self._failed)]
            waiting = failed if len(failed) < len(waiting) else []

    def _attempt(self, place: Place, work: Callable[[Place], None], failures: dict[str, Obstacle]) -> bool:
        try:
            work(place)
        except QueryError as error:
            fix = f"grant this role the right to change it, or lift the constraint, and {_AGAIN}"
            failures.setdefault(place.relation, (f"it could not be changed: {error}", fix))
            return False
        return True

    def _change(self, place: Place) -> None:
        connection, required = self._connection, self._survey.required
        if place.kind is Copy.REJECTED_ROWS:
            samples = self._survey.samples(place, self._is_theirs)
            for start in range(0, len(samples), _SAMPLES_AT_ONCE):
                chosen = " or ".join(samples[start : start + _SAMPLES_AT_ONCE])
                connection.execute(f"delete from {place.relation} where {chosen}")
            return
        if statement := rows.overwrite(place, self._finder, required):
            connection.execute(statement)
        if place.action is Action.DELETE:
            own = rows.own(place, self._finder)
            if place.kind is Copy.KEPT_RELEASE and place.listed:
                store = store_of(self._nodes[place.node or ""], self._site.facts.project.adapter)
                note_erasure(connection, store, place.listed.name[2], own)
            connection.execute(f"delete from {place.relation} where {own}")

    def _stale_views(self) -> list[Node]:
        """Those that keep these people out, and were created before there was a record for them to read."""
        site, subject = self._site, self._request.subject
        views = [
            node
            for node in self._nodes.values()
            if node.materialized == "view"
            and node.id in self._survey.held
            and (applies_record(node) or (site.has_opted_in and is_filtered(site.facts, node, subject)))
        ]
        texts = ((v, view_text(self._connection, self._engine, n)) for v in views if (n := name_of(v.relations[0])))
        # The digests of a subject's ids have its name in them.
        return [view for view, text in texts if text and f"/{subject}/" not in text]

    def _refresh_views(self) -> Iterator[str]:
        views = self._stale_views()
        errors = {view.id: why[0] for view in views if (why := self._survey.unsafe_to_run(view))}
        errors |= self._survey.rebuild([view.id for view in views if view.id not in errors])
        for view in views:
            if view.id in errors:
                yield f"{view.name} applies the suppression record only from its next build: {errors[view.id]}."

    def _rebuild(self, erased_at: datetime) -> Rebuilds:
        def build(node_id: str) -> str | None:
            return self._survey.rebuild([node_id]).get(node_id)

        def holds(sight: Sight) -> bool:
            return bool(sight.place.keys and self._look(sight.place).rows != 0)

        rebuilds = Rebuilds(self._site, self._survey, erased_at, build)
        rebuilds.walk(self._before, lambda sight: bool(sight.rows) and holds(sight))
        for sight in self._before:
            if sight.place.relation in rebuilds.outdated:
                self._attempt(sight.place, self._drop, self._failed)
        return rebuilds

    def _drop(self, place: Place) -> None:
        if place.listed and (name := place.listed.spelled)[2].startswith("stage_"):
            # PostgreSQL would not drop a stage that its view still reads.
            self._connection.execute(f"drop view if exists {quoted(*name[:2], name[2].removesuffix('new') + 'all')}")
        self._connection.execute(f"drop table if exists {place.relation}")

    def _purge(self, places: Sequence[Place], rebuilds: Rebuilds) -> None:
        def purge(place: Place) -> None:
            assert place.listed
            if obstacle := self._engine.purge(self._connection, place.listed.spelled, self._survey.past(place)):
                self._unpurged[place.relation] = obstacle

        # With nobody new, and no snapshots in which a row could hide, only what has just changed needs it.
        was_approved = bool(self._earlier) and self._earlier[-1].decision is State.APPROVED
        needs_all = self._ids.new or self._engine.keeps_snapshots or not was_approved
        changed = {sight.place.relation for sight in self._before if sight.rows or sight.refilled}
        for place in (place for place in places if place.is_table and (needs_all or place.relation in changed)):
            if place.action in IN_PLACE or (place.opaque and place.relation not in rebuilds.left):
                self._attempt(place, purge, self._unpurged)

    def _verified(self, after: Sequence[Sight], rebuilds: Rebuilds) -> tuple[Step, ...]:
        steps = {sight.place.relation: _step(sight, rebuilds, None) for sight in self._before}
        for sight in after:
            place = sight.place
            failure = self._failed.get(place.relation)
            found = failure or rebuilds.left.get(place.relation) or place.if_found or ("it has their rows", _AGAIN)
            left = sight.error or (found if sight.rows or place.relation in rebuilds.outdated else None)
            left = left or (failure if sight.refilled else None) or place.doubt or rebuilds.left.get(place.relation)
            left = left or self._unpurged.get(place.relation)
            left = left or (_past_obstacle(sight) if sight.past else None)
            if place.opaque and place.relation not in steps and not (sight.is_empty or self._is_ours(place, rebuilds)):
                left = left or ("it was made while the erasure ran", _AGAIN)
            if left:
                step = steps.get(place.relation) or _step(sight, rebuilds, None)
                steps[place.relation] = replace(step, left=left[0], help=left[1])
        return tuple(steps.values())

    def _is_ours(self, place: Place, rebuilds: Rebuilds) -> bool:
        """Whether it is the copy that our own rebuild kept."""
        node = self._nodes.get(place.node or "")
        return place.kind is Copy.KEPT_RELEASE and node is not None and node.relations[0] in rebuilds.rebuilt

    def _warnings(self) -> Iterator[str]:
        versioned = [s for s in self._before if s.place.action is not Action.CHECK and s.place.is_table]
        if self._engine.keeps_snapshots and versioned:
            yield (
                f"All old snapshots of {count(len(versioned), 'table')} are expired, whatever the cluster's retention."
                " Time travel ends there, and a reader that still holds one fails."
            )

    def _notes(self) -> Iterator[str]:
        if not self._site.has_opted_in:
            yield "This project's builds do not run weir, so only its macros keep a re-delivery out. Run `weir init`."
        yield self._engine.residue


def _needing_a_rebuild(place: Place) -> Place:
    """For a table in which no key tells the person from somebody else."""
    if place.kind is Copy.VIEW:
        return place
    is_copy = place.kind in (Copy.KEPT_RELEASE, Copy.LEFTOVER)
    return replace(place, action=Action.DROP if is_copy else place.action, opaque=True)


def _require_clear_treatment(sights: Sequence[Sight], required: Collection[str]) -> None:
    """Raise InputError if a row that has one of the ids could be somebody else's, or cannot take their pseudonym."""
    for sight in (sight for sight in sights if sight.rows and sight.place.action in IN_PLACE):
        place = sight.place
        if place.undecided:
            cause = f"has several keys ({some(place.undecided)}), and does not say whose row it is"
            raise InputError(place.name, f"{cause}, so nothing was changed", DECLARE_OWNER)
        is_overwritten = sight.references or place.action is Action.PSEUDONYMISE
        for key in rows.too_small(place, required) if is_overwritten else ():
            cause = f"has {key.name} as {key.type}, which cannot hold a pseudonym, so nothing was changed"
            fix = "give that column a signed type of at least 32 bits or a text type, or have the rows deleted"
            raise InputError(place.name, cause, fix)


def _may_feed(sight: Sight) -> bool:
    """Whether a model may have read the people here."""
    return sight.place.kind in (Copy.SOURCE, Copy.SEED, Copy.MODEL, Copy.SNAPSHOT, Copy.VIEW, Copy.FILE) and bool(
        sight.rows or sight.error
    )


def _past_obstacle(sight: Sight) -> Obstacle:
    if sight.past.foreign:
        return f"it is in {sight.past.foreign}, whose old versions weir cannot remove", "expire them with its own tools"
    if sight.place.action is Action.CHECK:
        return "its old snapshots may hold them, and it has no erasure strategy", "set `erasure` in its meta"
    return "its old snapshots or files may hold them", f"drop its tags and branches, pause its writers, and {_AGAIN}"


def _step(sight: Sight, rebuilds: Rebuilds, left: Obstacle | None) -> Step:
    place, action = sight.place, sight.place.action
    if place.relation in rebuilds.rebuilt:
        action = Action.REBUILD
    elif action in (Action.REBUILD, Action.DROP) and place.relation not in rebuilds.outdated:
        action = Action.CHECK
    cause, fix = left or (None, None)
    return Step(
        node=place.node,
        name=place.name,
        relation=place.relation,
        kind=place.kind,
        action=action,
        rows=None if sight.rows is None else sight.rows + sight.refilled,
        references=sight.references,
        snapshots=sight.past.snapshots,
        left=cause,
        help=fix,
    )
