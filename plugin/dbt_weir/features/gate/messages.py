"""What the gate says in dbt's log."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from dbt_weir.project.model import Node, Project
from dbt_weir.reports.terminal import count, safe, some
from dbt_weir.state.releases.records import STAYS_ERASED, GateStrategy, Outcome, Release, TestResult, Verdict

FIRST_BATCH_ONLY = "dbt would replace its table with the first batch, before the others are tested"
_LINES_LISTED = 10
_FINDING = re.compile(r"^(?:fail|unverified) ([\w/-]+):", re.MULTILINE)


def _describe(test: TestResult) -> str:
    if test.verdict is Verdict.ERROR:
        return safe(f"error {test.name}: could not be run: {test.note}")
    if test.verdict is Verdict.NOT_GATING:
        return safe(f"not-gating {test.name}: {test.note}")
    found = count(test.failures or 0, "result")
    return safe(f"{test.verdict.value} {test.name}: {found}{f', and {test.note}' if test.note else ''}")


def rejection(node: Node, release: Release, *, recorded: bool, left_out: Collection[str] = ()) -> str:
    name, window = node.name, release.window
    span = f" for {window}" if window and (window.start or window.end) else ""
    kept = "its previous query, which still shows its parents' rows" if node.is_inlined else "what they had"
    lines = [safe(f"{name} was not published{span}. Readers keep {kept}.")]
    lines += [_describe(test) for test in release.tests if test.blocks]
    if others := sorted(left_out):
        lines.append(safe(f"= note: this run does not rebuild {some(others)}. Select together what changes together"))
    if any(test.id == STAYS_ERASED and test.verdict is Verdict.FAIL for test in release.tests):
        lines.append("= help: `weir erase --apply` removes what was delivered again, and weir_is_erased keeps it out")
    elif recorded and any(test.verdict is Verdict.FAIL for test in release.tests):
        lines.append(safe(f"= help: `weir rejected {name}` shows the rows. Correct them, and run it again"))
    else:
        lines.append("= help: correct the rows or the test, and run it again")
    return "\n".join(lines)


def taken_back(node: Node, why: str, failed: Sequence[TestResult], failure: str) -> str:
    if failure:
        first = f"{node.name} has rows that were rejected, since {why}. It could not be taken back: {failure}."
    else:
        first = f"{node.name} was taken back, since {why}. It is as it was before this run."
    fix = "= help: correct the rows, and build the models that the test reads in one command"
    return "\n".join([safe(first), *map(_describe, failed), fix])


def not_written(node: Node, failed: Sequence[TestResult]) -> str:
    first = f"{node.name} was not written, since a model that it is published with was rejected."
    return "\n".join([safe(first), *map(_describe, failed)])


def not_saved(node: Node, cause: str) -> str:
    return (
        safe(f"{node.name} was not built. A test may take it back, and no copy of it could be made first: {cause}")
        + "\n= help: let dbt read the table and make a copy of it, or add the model to `gate.exclude`"
    )


def late_hook_failed(node: Node, cause: str) -> str:
    return safe(f"{node.name} was published, and then its post-hook failed: {cause}. dbt's log has the statement")


def retired(node: Node) -> str:
    return "it is retired" if node.retired == "retired" else f"it is retired ({node.retired})"


def stopped(message: str) -> str:
    return f"it was stopped by {', '.join(dict.fromkeys(_FINDING.findall(message))) or 'a check'}"


def not_refreshed(name: str) -> str:
    return (
        f"{safe(name)} was not fully refreshed: {FIRST_BATCH_ONLY}.\n"
        "= help: rebuild it in place with --event-time-start and --event-time-end,"
        f" or accept that with WEIR_OVERRIDE='{safe(name)}:gate/full-refresh:REASON'"
    )


def summary(project: Project, releases: Sequence[Release], unrecorded: Collection[str]) -> Iterator[str]:
    published = [release for release in releases if release.outcome is Outcome.PUBLISHED]
    passed = {test.id for release in published for test in release.tests if test.verdict is not Verdict.NOT_GATING}
    if published:
        models = count(len({release.model for release in published}), "model")
        yield f"  published: {models}, after {count(len(passed), 'test')} at the gate"
    labels = {
        Outcome.REJECTED: "rejected at the gate",
        Outcome.UNSETTLED: "may have changed, and is not a known release",
    }
    for outcome, label in labels.items():
        if node_ids := {release.model for release in releases if release.outcome is outcome}:
            yield f"  {label}: {_names(project, node_ids)}"
    not_gated = _not_gated(project, releases)
    yield from (f"  {safe(line)}" for line in not_gated[:_LINES_LISTED])
    if len(not_gated) > _LINES_LISTED:
        yield f"  and {len(not_gated) - _LINES_LISTED:,} more that did not gate, which each model's history lists"
    if unrecorded:
        yield f"  not fully recorded: {_names(project, unrecorded)}"


def _not_gated(project: Project, releases: Sequence[Release]) -> list[str]:
    """Return a line for each model that was not gated at all, and one for each other test that ran too late to gate."""
    lines: dict[str, str] = {}
    late: dict[str, list[tuple[str, TestResult]]] = {}
    for release in releases:
        tests = [test for test in release.tests if test.verdict is Verdict.NOT_GATING]
        if not tests or release.outcome not in (Outcome.PUBLISHED, Outcome.UNSETTLED):
            continue
        if release.strategy is GateStrategy.NONE and all(test.note == release.note for test in tests):
            lines[release.model] = f"not gated: {project.nodes[release.model].name}, since {release.note}"
            continue
        for test in tests:
            late.setdefault(test.id, []).append((release.model, test))
    for key, found in late.items():
        models, test = {model for model, _ in found}, found[0][1]
        why = test.note if len({test.note for _, test in found}) == 1 else "needs models that were not all built yet"
        lines[key] = f"not gating {_names(project, models)}: {test.name} {why}"
    return sorted(lines.values())


def no_gate(project: Project) -> str:
    return f"on {project.adapter} that needs `gate: {{stage: always}}` in weir.yml"


def unsupported(project: Project, needs: Mapping[str, str]) -> list[str]:
    by_need = {need: [key for key in needs if needs[key] == need] for need in sorted(set(needs.values()))}
    return [f"  not gated or recorded: {_names(project, node_ids)}; {need}" for need, node_ids in by_need.items()]


def untested(project: Project, node_ids: Collection[str]) -> list[str]:
    names = _names(project, set(node_ids))
    return [f"  not all tests have passed on the new rows of {names}; `dbt test` runs them"] if node_ids else []


def missing_views(project: Project, causes: Mapping[str, str]) -> list[str]:
    return [
        safe(f"  missing: {project.nodes[key].name} was dropped with its parent, and its previous query fails: {cause}")
        for key, cause in causes.items()
    ]


def _names(project: Project, node_ids: Iterable[str]) -> str:
    return safe(some(sorted(project.nodes[node_id].name for node_id in node_ids)))
