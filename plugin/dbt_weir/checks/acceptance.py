"""Which findings the baseline accepts, and which of its entries accept none."""

from collections.abc import Collection

from msgspec.structs import replace

from dbt_weir.analysis.facts import Facts
from dbt_weir.analysis.readings import Blind
from dbt_weir.checks.findings import Finding, Status
from dbt_weir.project.baseline import Accepted, Baseline


class Acceptance:
    def __init__(self, baseline: Baseline) -> None:
        self._entries = baseline.entries
        self._used: set[Accepted] = set()

    def applied_to(self, finding: Finding) -> Finding:
        """A finding that has become worse than its entry is a new one."""
        entry = self._entries.get((finding.fingerprint, finding.status.value))
        if finding.status is Status.WARN:
            entry = entry or self._entries.get((finding.fingerprint, Status.FAIL.value))
        if entry is None or not finding.acceptable:
            return finding
        self._used.add(entry)
        return replace(finding, status=Status.WAIVED, blocking=False, acceptable=False, accepted=True)

    def stale(self, settled: Collection[tuple[str, str]], nodes: Collection[str] | None) -> tuple[Accepted, ...]:
        """`settled` holds each (node id, rule) that reached a verdict. `nodes` are all, if all were checked."""
        unused = sorted(set(self._entries.values()) - self._used)
        return tuple(e for e in unused if (e.node, e.rule) in settled or (nodes is not None and e.node not in nodes))


def lacks_evidence(facts: Facts, check: str, node_id: str, cause: str | None) -> bool:
    """Whether a dbt command would decide what is unverified. Accepting that would turn the check off."""
    blamed = (key for key in (node_id, cause) if key in facts.project.nodes)
    return check == "cost" or any(key and facts.readings.of(key).blind is Blind.NOT_COMPILED for key in blamed)
