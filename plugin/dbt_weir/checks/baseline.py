"""Which findings the baseline accepts, and which of its entries no longer match a finding."""

from collections.abc import Collection

from msgspec.structs import replace

from dbt_weir.analysis.facts import Facts
from dbt_weir.analysis.node_columns import NotAnalysed
from dbt_weir.checks.findings import Finding, Status
from dbt_weir.checks.waivers import Decided
from dbt_weir.project.baseline import Accepted, beyond, is_least

_UPGRADE = "if it is no worse than when it was accepted, run `weir baseline --prune` once and commit the file"


class BaselineMatcher:
    def __init__(self, facts: Facts) -> None:
        self._facts, self._entries = facts, facts.project.policy.baseline.entries
        self._used: set[tuple[str, str]] = set()
        # The version 1 entries, which record no extent, each with today's extent filled in.
        self.measured: list[Accepted] = []

    def applied_to(self, finding: Finding) -> Finding:
        """A finding that is worse than its entry counts as new. If the entry is too old to tell, it is unverified."""
        statuses = (finding.status, Status.FAIL) if finding.status is Status.WARN else (finding.status,)
        keys = [key for status in statuses if (key := (finding.fingerprint, status.value)) in self._entries]
        if not keys or not finding.acceptable:
            return finding
        from dbt_weir.checks.extent import extent_of

        self._used.add(keys[0])
        entry = self._entries[keys[0]]
        extent = extent_of(self._facts, finding, entry.seen)
        if extent is not None and entry.seen is None:
            self.measured.append(replace(entry, seen=extent))
            if not is_least(extent):
                message = f"{finding.message} (its version 1 baseline entry does not say how much was accepted)"
                return replace(finding, status=Status.UNVERIFIED, message=message, help=_UPGRADE, acceptable=False)
        elif extent and (more := beyond(entry.seen or {}, extent)):
            return replace(finding, beyond=more)
        return replace(finding, status=Status.WAIVED, blocking=False, acceptable=False, accepted=True)

    def stale(self, decided: Decided, nodes: Collection[str] | None) -> tuple[Accepted, ...]:
        """Return the entries that match no finding. `nodes` has every id, or is None if only some were checked."""
        unused = (entry for key, entry in self._entries.items() if key not in self._used)
        return tuple(e for e in unused if (e.node, e.rule) in decided or (nodes is not None and e.node not in nodes))


def lacks_evidence(facts: Facts, check: str, node_id: str, cause: str | None) -> bool:
    """Whether running a dbt command would decide an unverified finding. Accepting one would turn the check off."""
    blamed = (key for key in (node_id, cause) if key in facts.project.nodes)
    return check == "cost" or any(
        key and facts.columns.of(key).not_analysed is NotAnalysed.NOT_COMPILED for key in blamed
    )
