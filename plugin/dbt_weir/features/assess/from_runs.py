"""The evidence that comes from builds, tests, freshness checks and the history of scans."""

from collections.abc import Iterator, Mapping
from datetime import timedelta
from functools import partial

from msgspec.structs import replace

from dbt_weir.checks.audit import all_rules, configured_severity
from dbt_weir.checks.budgets import grows_for_ever
from dbt_weir.features.assess import criteria
from dbt_weir.features.assess.evidence import FAIL, NOT_RUN, PASS, Item, ReleaseEvidence
from dbt_weir.features.assess.result import Proof, Risk
from dbt_weir.project.graph import reach
from dbt_weir.project.model import Node
from dbt_weir.project.policy import Severity
from dbt_weir.reports.terminal import count, some
from dbt_weir.state.results.current import DeclaredTest, Limits, is_built
from dbt_weir.state.results.store import Ending, ReplayResult, Result

_BUILD, _FRESHNESS = "dbt build", "dbt source freshness"
# A freshness check that is older than this does not count, however far the source was from its limit.
FRESH_FOR = timedelta(hours=24)
# cost/jump needs the run itself and three earlier ones.
_RUNS_FOR_A_JUMP = 4


def from_runs(release: ReleaseEvidence) -> Iterator[Item]:
    yield from _builds(release)
    yield from _tests(release)
    yield from _publication(release)
    yield from _freshness(release)
    yield from _replays(release)
    yield from _spending(release)


def _tally(noun: str, names: Mapping[str, str], results: Mapping[str, Result | str], command: str) -> Iterator[Proof]:
    """One proof for those that passed, one for those that failed, and one for each reason to have no result."""
    groups: dict[Ending | str, list[str]] = {}
    for key, result in results.items():
        groups.setdefault(result if isinstance(result, str) else result.ending, []).append(key)
    for ending, keys in groups.items():
        number, shown = count(len(keys), noun), some([names[key] for key in keys])
        if isinstance(ending, str):
            yield Proof(NOT_RUN, f"{number} ({shown}): {ending}", command, tuple(keys))
        elif ending is Ending.FAILED:
            yield Proof(FAIL, f"{number} failed: {shown}", command, tuple(keys))
        else:
            ran = min(result.finished for key in keys if isinstance(result := results[key], Result))
            how = "passed" if ending is Ending.PASSED else "only warned"
            yield Proof(PASS, f"{number} {how}, at {ran:%Y-%m-%d %H:%M} UTC or later")


def _with_ancestors(release: ReleaseEvidence) -> list[Node]:
    """The builds and freshness checks of a selection's ancestors are needed too."""
    nodes = release.facts.project.nodes
    feeding = reach(release.nodes, lambda key: nodes[key].parents)
    return [node for node in nodes.values() if node.id in feeding]


def _builds(release: ReleaseEvidence) -> Iterator[Item]:
    names = {node.id: node.name for node in _with_ancestors(release) if is_built(node)}
    for proof in _tally("build", names, {key: release.standing.runs[key] for key in names}, _BUILD):
        yield criteria.QUALITY, proof


def _tests(release: ReleaseEvidence) -> Iterator[Item]:
    by_criterion: dict[str, list[DeclaredTest]] = {}
    for test in release.standing.tests:
        if not release.is_selection or not release.nodes.keys().isdisjoint((test.node, *test.reads)):
            by_criterion.setdefault(criteria.criterion_of_test(test.generic), []).append(test)
    for criterion, declared in by_criterion.items():
        # A disabled test does not block, like a rule that is off. The diff reports the change that disabled it.
        if off := [test for test in declared if not test.enabled]:
            text = f"{count(len(off), 'test')} disabled ({some([test.name for test in off])})"
            yield criterion, Proof(NOT_RUN, text, None, tuple(test.id for test in off), excused=True)
            yield from release.risks(criterion, "has a disabled test", [test.node or "" for test in off])
        tests = [test for test in declared if test.enabled]
        results = {test.id: release.standing.runs[test.id] for test in tests}
        yield from ((criterion, proof) for proof in _tally("test", {t.id: t.name for t in tests}, results, _BUILD))
        for test in tests:
            if isinstance(result := results[test.id], Result) and result.ending is Ending.WARNED:
                yield from release.risks(criterion, f"the test {test.name} warns", [test.node or ""])


def _publication(release: ReleaseEvidence) -> Iterator[Item]:
    """Check that the tests ran before publication, so that readers would not have seen rows that failed them."""
    published = [node for node in release.nodes.values() if node.published and node.has_query and is_built(node)]
    left_out = [node.id for node in published if not node.gated]
    yield from _excused(release, criteria.QUALITY, "weir.yml leaves out of the publication gate", left_out)
    if not published and not release.is_selection:
        yield Risk(criteria.QUALITY, "no model is published, so no test stops a bad release before it is read", None)
    can_fail = (test for test in release.standing.tests if test.enabled and test.can_fail)
    tested = {key for test in can_fail for key in (test.node, *test.reads)}
    contract_only = {node.id for node in published if node.gated and node.id not in tested and node.contract_enforced}
    text = "has no test that can fail, so only its contract guards it"
    yield from release.risks(criteria.QUALITY, text, sorted(contract_only))
    gated, ungated = [], dict[Proof, list[str]]()
    for node in (node for node in published if node.gated and node.id not in contract_only):
        result = release.standing.runs[node.id]
        if isinstance(result, Result) and result.gated and node.id in tested:
            gated.append(node.id)
        elif cause := _why_ungated(release, node, node.id in tested):
            ungated.setdefault(cause, []).append(node.id)
    for cause, keys in ungated.items():
        yield criteria.QUALITY, replace(cause, text=f"{cause.text}: {release.names(keys)}", nodes=tuple(keys))
    if gated:
        yield criteria.QUALITY, Proof(PASS, f"tests ran before readers saw the rows of {count(len(gated), 'model')}")


def _excused(release: ReleaseEvidence, criterion: str, text: str, keys: list[str]) -> Iterator[Item]:
    """Report nodes for which the project asks for no proof. They do not block approval, and they do not pass."""
    if keys:
        yield criterion, Proof(NOT_RUN, f"{text}: {release.names(keys)}", None, tuple(keys), excused=True)
        yield from release.risks(criterion, text, keys)


def _why_ungated(release: ReleaseEvidence, node: Node, is_tested: bool) -> Proof | None:
    """Say why a model's tests did not run before publication. A missing or failed build is reported elsewhere."""
    policy, result = release.facts.project.policy, release.standing.runs[node.id]
    if not is_tested:
        text = "published with no test that can fail and no enforced contract"
        return Proof(NOT_RUN, text, _BUILD, edit="give each published model a test or an enforced contract")
    text = "weir is not enforced, so tests run only once readers have the rows"
    if policy.enforce is None:
        return Proof(NOT_RUN, text, f"weir init --enforce && {_BUILD}")
    targets = policy.enforce.targets
    if not node.enforced or (targets and release.standing.target not in (None, *targets)):
        return Proof(NOT_RUN, text, _BUILD, edit="widen `enforce` in weir.yml to the published models on this target")
    if isinstance(result, Result) and result.ending is not Ending.FAILED:
        return Proof(NOT_RUN, "no test ran before readers had the rows, and the build's summary says why", _BUILD)
    return None


def _freshness(release: ReleaseEvidence) -> Iterator[Item]:
    limits = release.standing.limits
    sources = [node for node in _with_ancestors(release) if node.id.startswith("source.")]
    names = {node.id: node.name for node in sources if node.id in limits}
    results = {key: _unless_too_old(release, release.standing.runs[key], limits[key]) for key in names}
    # With no plugin only dbt's last command counts, so a freshness check would take away the build.
    has_plugin = release.standing.target or release.facts.project.policy.path
    command = _FRESHNESS if has_plugin else f"weir init && {_FRESHNESS}"
    yield from ((criteria.FRESHNESS, proof) for proof in _tally("freshness check", names, results, command))
    late = [key for key, result in results.items() if isinstance(result, Result) and result.ending is Ending.WARNED]
    yield from release.risks(criteria.FRESHNESS, "older than its warn_after", late)
    report = release.risks if names else partial(_excused, release)
    yield from report(criteria.FRESHNESS, "no freshness is declared", [n.id for n in sources if n.id not in limits])


def _unless_too_old(release: ReleaseEvidence, result: Result | str, limits: Limits) -> Result | str:
    """Newer rows may have come since, so a check that has aged is missing, not failed."""
    if isinstance(result, str):
        return result
    since = release.now - result.started
    if since > FRESH_FOR:
        return "last ran more than 24 hours ago"
    is_past = limits.error_after is not None and timedelta(seconds=result.age or 0) + since > limits.error_after
    if is_past and result.ending is not Ending.FAILED:
        return "the newest row then seen is now past error_after"
    return result


def _replays(release: ReleaseEvidence) -> Iterator[Item]:
    """Report the replays that found nothing, and those that tried no duplicates. from_rules.py reports the findings."""
    saved = {key: each for key in release.nodes if isinstance(each := release.standing.replays.get(key), ReplayResult)}
    if clean := {key: each for key, each in saved.items() if not (each.differences or each.changes)}:
        models = f"{count(len(clean), 'model')} ({release.names(clean)})"
        tried = f"{models} equalled a rebuild, and a re-run changed nothing"
        at = min(each.at for each in clean.values())
        yield criteria.RERUNS, Proof(PASS, f"{tried}, in replays at {at:%Y-%m-%d %H:%M} UTC or later")
    unshuffled = [key for key, each in saved.items() if not each.disordered]
    yield from release.risks(criteria.RERUNS, "not replayed with --duplicates and --shuffle", unshuffled)


def _spending(release: ReleaseEvidence) -> Iterator[Item]:
    unbounded = [key for key, node in release.nodes.items() if grows_for_ever(node) and node.stored_bytes is None]
    text = "grows with every run, with no retention and no known size"
    yield from _excused(release, criteria.SPENDING, text, unbounded)
    policy, rules, flagged = release.facts.project.policy, all_rules(), {finding.rule for finding in release.findings}
    compared = [key for key, node in release.nodes.items() if node.cost and _ordinary_runs(node) >= _RUNS_FOR_A_JUMP]
    if too_new := [key for key, node in release.nodes.items() if node.cost and _ordinary_runs(node) < _RUNS_FOR_A_JUMP]:
        text = f"a jump in cost shows only after {_RUNS_FOR_A_JUMP} runs: {release.names(too_new)}"
        yield criteria.SPENDING, Proof(NOT_RUN, text, None, tuple(too_new), excused=True)
    sized = [key for key, node in release.nodes.items() if (node.incremental or node.snapshot) and key not in unbounded]
    # These rules apply only where they find something, so they do not say what they passed.
    for rule, nodes, text in (
        ("cost/jump", compared, "no scan jumped from the earlier runs of"),
        ("cost/no-retention", sized, "there is a retention, or a small size, for"),
    ):
        if nodes and rule not in flagged and configured_severity(policy, rules[rule]) is not Severity.OFF:
            yield criteria.SPENDING, Proof(PASS, f"{text} {count(len(nodes), 'model')}")


def _ordinary_runs(node: Node) -> int:
    return sum(bool(node.cost and run.target == node.cost.target and not run.full_refresh) for run in node.history)
