"""What a build has found so far, and the summary that closes it."""

from collections.abc import Iterable, Iterator, Sequence
from threading import Lock

from dbt_weir.bridge.messages import say
from dbt_weir.checks.audit import decide
from dbt_weir.checks.findings import Decision, Finding, Status
from dbt_weir.project.model import Project
from dbt_weir.reports.terminal import count, safe, some
from dbt_weir.reports.text import name_of

# A first build of a large project must not drown dbt's own output.
_LINES_LOGGED = 20
_WORST_FIRST = (Status.FAIL, Status.UNVERIFIED, Status.WARN, Status.WAIVED)


class BuildFindings:
    """The findings by node, and the models that were checked or stopped. Thread-safe."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._lock = Lock()
        self._findings: dict[str, dict[str, Finding]] = {}
        self._logged: set[tuple[str, str]] = set()
        self.checked: set[str] = set()
        self.stopped: set[str] = set()

    def record(self, node_id: str, findings: Iterable[Finding], *, add: bool = False) -> None:
        with self._lock:
            earlier = self._findings.get(node_id, {}) if add else {}
            self._findings[node_id] = {**earlier, **{finding.fingerprint: finding for finding in findings}}

    def log(self, findings: Iterable[Finding]) -> None:
        """Log one line for each cause that blocks approval."""
        for finding in findings:
            key = (finding.rule, finding.cause or finding.node)
            with self._lock:
                if not finding.blocking or key in self._logged or len(self._logged) >= _LINES_LOGGED:
                    continue
                self._logged.add(key)
            subject = name_of(self._project, finding.node, finding.column)
            say(safe(f"{finding.status.value} {finding.rule}: {subject} {finding.message}"))

    def summary(
        self, selected: Sequence[str], overridden: set[str], *, complete: bool, enforced: bool, failed: bool
    ) -> str:
        with self._lock:
            findings = [finding for known in self._findings.values() for finding in known.values()]
        unchecked = [node_id for node_id in selected if node_id not in self.checked]
        decision = Decision.BLOCKED if failed else decide(findings)
        if decision is Decision.APPROVED and (unchecked or overridden or not complete):
            decision = Decision.NOT_VERIFIED
        lines = [f"{decision.value}: {count(len(selected) - len(unchecked), 'model')} checked"]
        groups = {"stopped": self.stopped, "let through by WEIR_OVERRIDE": overridden}
        groups["skipped or failed before all checks were done"] = set(unchecked) - self.stopped
        lines += [f"  {label}: {self._names(node_ids)}" for label, node_ids in groups.items() if node_ids]
        lines += self._by_rule(findings)
        if decide(findings) is not Decision.APPROVED and not enforced:
            lines.append("  weir.yml does not enforce the checks on this target, so no model was stopped.")
        if any(finding.status is not Status.WAIVED for finding in findings):
            lines.append("  `weir audit` shows each finding and its fix.")
        return "\n".join(lines)

    def _by_rule(self, findings: Iterable[Finding]) -> Iterator[str]:
        nodes: dict[tuple[Status, str], set[str]] = {}
        for finding in findings:
            nodes.setdefault((finding.status, finding.rule), set()).add(finding.node)
        for status, rule in sorted(nodes, key=lambda key: (_WORST_FIRST.index(key[0]), key[1])):
            yield f"  {status.value} {rule}: {self._names(nodes[status, rule])}"

    def _names(self, node_ids: Iterable[str]) -> str:
        return safe(some(sorted(name_of(self._project, node_id) for node_id in node_ids)))
