"""How one command's entries join those that are saved."""

from collections.abc import Mapping

from msgspec.structs import replace

from dbt_weir.project.evidence import Entry
from dbt_weir.project.model import Cost, Project
from dbt_weir.warehouses.connection import Estimate


def merged(project: Project, saved: Mapping[str, Entry], seen: Mapping[str, Entry], *, live: bool) -> dict[str, Entry]:
    """Unless the command was `live`, what it failed to find out does not erase what an earlier one found."""
    entries = {}
    drifted: set[str] = set()
    for node in project.nodes.values():
        old, new = saved.get(node.id), seen.get(node.id)
        if old and not drifted.isdisjoint(node.parents):
            # What the warehouse said of this query rested on a source's former columns.
            old = replace(old, described=None, cost=None)
        if not drifted.isdisjoint(node.parents) or _has_drifted(old, new):
            drifted.add(node.id)
        if old and new and old.definition == new.definition:
            entries[node.id] = _joined(old, new, live)
        elif entry := new or old:
            entries[node.id] = entry
    return entries


def _has_drifted(old: Entry | None, new: Entry | None) -> bool:
    before, after = old and old.observed, new and new.observed
    return before is not None and after is not None and before != after


def _joined(old: Entry, new: Entry, live: bool) -> Entry:
    return replace(
        new,
        code=old.code if old.code and not old.code.error and (new.code is None or new.code.error) else new.code,
        observed=new.observed if live else new.observed or old.observed,
        described=new.described or old.described,
        cost=_joined_cost(old.cost, new.cost, live),
        deferred=tuple(dict.fromkeys(new.deferred + old.deferred)),
    )


def _joined_cost(old: Cost | None, new: Cost | None, live: bool) -> Cost | None:
    if old is None or new is None or old.target != new.target:
        return new or old

    def better(before: Estimate | None, after: Estimate | None) -> Estimate | None:
        return before if after is None or (after.bytes is None and before and not live) else after

    ordinary, full_refresh = better(old.ordinary, new.ordinary), better(old.full_refresh, new.full_refresh)
    all_new = ordinary is new.ordinary and full_refresh is new.full_refresh
    measured_at = new.measured_at if all_new else old.measured_at
    return Cost(new.target, measured_at, ordinary, full_refresh, new.tests or old.tests)
