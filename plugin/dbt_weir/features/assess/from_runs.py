"""What builds, tests, freshness checks and the history of scans give each gate."""

from collections.abc import Iterator, Mapping
from datetime import timedelta
from functools import partial

from msgspec.structs import replace

from dbt_weir.checks.audit import all_rules, configured_severity
from dbt_weir.checks.budgets import grows_for_ever
from dbt_weir.features.assess import criteria as gates
from dbt_weir.features.assess.case import FAIL, NOT_RUN, PASS, Case, Item, counted, listed
from dbt_weir.features.assess.result import Proof, Risk
from dbt_weir.project.graph import reach
from dbt_weir.project.model import Node
from dbt_weir.project.policy import Severity
from dbt_weir.state.results.standing import DeclaredTest, Limits, is_built
from dbt_weir.state.results.store import Ending, ReplayResult, Result

_BUILD, _FRESHNESS = "dbt build", "dbt source freshness"
# However far a source is from its limit, a check of it says little about the day after.
FRESH_FOR = timedelta(hours=24)
# The run itself, and the fewest before it that cost/jump compares it with.
_RUNS_FOR_A_JUMP = 4


def from_runs(case: Case) -> Iterator[Item]:
    yield from _builds(case)
    yield from _tests(case)
    yield from _publication(case)
    yield from _freshness(case)
    yield from _replays(case)
    yield from _spending(case)


def _tally(noun: str, names: Mapping[str, str], results: Mapping[str, Result | str], command: str) -> Iterator[Proof]:
    """One proof for those that passed, one for those that failed, and one for each reason to have no result."""
    groups: dict[Ending | str, list[str]] = {}
    for key, result in results.items():
        groups.setdefault(result if isinstance(result, str) else result.ending, []).append(key)
    for ending, keys in groups.items():
        number, shown = counted(len(keys), noun), listed([names[key] for key in keys])
        if isinstance(ending, str):
            yield Proof(NOT_RUN, f"{number} ({shown}): {ending}", command, tuple(keys))
        elif ending is Ending.FAILED:
            yield Proof(FAIL, f"{number} failed: {shown}", command, tuple(keys))
        else:
            ran = min(result.finished for key in keys if isinstance(result := results[key], Result))
            how = "passed" if ending is Ending.PASSED else "only warned"
            yield Proof(PASS, f"{number} {how}, at {ran:%Y-%m-%d %H:%M} UTC or later")


def _needed(case: Case) -> list[Node]:
    """What is assessed is no better than what it is built from."""
    nodes = case.facts.project.nodes
    feeding = reach(case.nodes, lambda key: nodes[key].parents)
    return [node for node in nodes.values() if node.id in feeding]


def _builds(case: Case) -> Iterator[Item]:
    names = {node.id: node.name for node in _needed(case) if is_built(node)}
    for proof in _tally("build", names, {key: case.standing.runs[key] for key in names}, _BUILD):
        yield gates.QUALITY, proof


def _tests(case: Case) -> Iterator[Item]:
    by_gate: dict[str, list[DeclaredTest]] = {}
    for test in case.standing.tests:
        if not case.is_selection or not case.nodes.keys().isdisjoint((test.node, *test.reads)):
            by_gate.setdefault(gates.gate_of_test(test.generic), []).append(test)
    for gate, declared in by_gate.items():
        # As a rule that is turned off. The diff reports the change that disabled it.
        if off := [test for test in declared if not test.enabled]:
            text = f"{counted(len(off), 'test')} disabled ({listed([test.name for test in off])})"
            yield gate, Proof(NOT_RUN, text, None, tuple(test.id for test in off), excused=True)
            yield from case.risks(gate, "has a disabled test", [test.node or "" for test in off])
        tests = [test for test in declared if test.enabled]
        results = {test.id: case.standing.runs[test.id] for test in tests}
        yield from ((gate, proof) for proof in _tally("test", {t.id: t.name for t in tests}, results, _BUILD))
        for test in tests:
            if isinstance(result := results[test.id], Result) and result.ending is Ending.WARNED:
                yield from case.risks(gate, f"the test {test.name} warns", [test.node or ""])


def _publication(case: Case) -> Iterator[Item]:
    """Tests that passed are not enough: had they failed, readers must not have seen the rows."""
    published = [node for node in case.nodes.values() if node.published and node.has_query and is_built(node)]
    yield from _unproved(
        case, gates.QUALITY, "weir.yml leaves out of the publication gate", [n.id for n in published if not n.gated]
    )
    if not published and not case.is_selection:
        yield Risk(gates.QUALITY, "no model is published, so no test stops a bad release before it is read", None)
    tested = {key for test in case.standing.tests if test.enabled and test.can_fail for key in (test.node, *test.reads)}
    bare = {node.id for node in published if node.gated and node.id not in tested and node.contract_enforced}
    yield from case.risks(gates.QUALITY, "has no test that can fail, so only its contract guards it", sorted(bare))
    gated, loose = [], dict[Proof, list[str]]()
    for node in (node for node in published if node.gated and node.id not in bare):
        result = case.standing.runs[node.id]
        if isinstance(result, Result) and result.gated and node.id in tested:
            gated.append(node.id)
        elif cause := _why_ungated(case, node, node.id in tested):
            loose.setdefault(cause, []).append(node.id)
    for cause, keys in loose.items():
        yield gates.QUALITY, replace(cause, text=f"{cause.text}: {case.names(keys)}", nodes=tuple(keys))
    if gated:
        yield gates.QUALITY, Proof(PASS, f"tests ran before readers saw the rows of {counted(len(gated), 'model')}")


def _unproved(case: Case, gate: str, text: str, keys: list[str]) -> Iterator[Item]:
    """What nobody has asked to be proved bars nothing, and is neither a pass nor beside the point."""
    if keys:
        yield gate, Proof(NOT_RUN, f"{text}: {case.names(keys)}", None, tuple(keys), excused=True)
        yield from case.risks(gate, text, keys)


def _why_ungated(case: Case, node: Node, is_tested: bool) -> Proof | None:
    """None where the build itself is missing or failed, which is said already."""
    policy, result = case.facts.project.policy, case.standing.runs[node.id]
    if not is_tested:
        text = "published with no test that can fail and no enforced contract"
        return Proof(NOT_RUN, text, _BUILD, edit="give each published model a test or an enforced contract")
    text = "weir is not enforced, so tests run only once readers have the rows"
    if policy.enforce is None:
        return Proof(NOT_RUN, text, f"weir init --enforce && {_BUILD}")
    targets = policy.enforce.targets
    if not node.enforced or (targets and case.standing.target not in (None, *targets)):
        return Proof(NOT_RUN, text, _BUILD, edit="widen `enforce` in weir.yml to the published models on this target")
    if isinstance(result, Result) and result.ending is not Ending.FAILED:
        return Proof(NOT_RUN, "no test ran before readers had the rows, and the build's summary says why", _BUILD)
    return None


def _freshness(case: Case) -> Iterator[Item]:
    limits = case.standing.limits
    sources = [node for node in _needed(case) if node.id.startswith("source.")]
    names = {node.id: node.name for node in sources if node.id in limits}
    results = {key: _aged(case, case.standing.runs[key], limits[key]) for key in names}
    # With no plugin only dbt's last command counts, so a freshness check would take away the build.
    command = _FRESHNESS if case.standing.target or case.facts.project.policy.path else f"weir init && {_FRESHNESS}"
    yield from ((gates.FRESHNESS, proof) for proof in _tally("freshness check", names, results, command))
    late = [key for key, result in results.items() if isinstance(result, Result) and result.ending is Ending.WARNED]
    yield from case.risks(gates.FRESHNESS, "older than its warn_after", late)
    report = case.risks if names else partial(_unproved, case)
    yield from report(gates.FRESHNESS, "no freshness is declared", [n.id for n in sources if n.id not in limits])


def _aged(case: Case, result: Result | str, limits: Limits) -> Result | str:
    """Newer rows may have come since, so a check that has aged is missing, not failed."""
    if isinstance(result, str):
        return result
    since = case.now - result.started
    if since > FRESH_FOR:
        return "last ran more than 24 hours ago"
    is_past = limits.error_after is not None and timedelta(seconds=result.age or 0) + since > limits.error_after
    return (
        "the newest row then seen is now past error_after" if is_past and result.ending is not Ending.FAILED else result
    )


def _replays(case: Case) -> Iterator[Item]:
    """The findings decide. This names the replays that found nothing, and says how hard they tried."""
    saved = {key: each for key in case.nodes if isinstance(each := case.standing.replays.get(key), ReplayResult)}
    if clean := {key: each for key, each in saved.items() if not (each.differences or each.changes)}:
        tried = f"{counted(len(clean), 'model')} ({case.names(clean)}) equalled a rebuild, and a re-run changed nothing"
        at = min(each.at for each in clean.values())
        yield gates.RERUNS, Proof(PASS, f"{tried}, in replays at {at:%Y-%m-%d %H:%M} UTC or later")
    orderly = [key for key, each in saved.items() if not each.disordered]
    yield from case.risks(gates.RERUNS, "not replayed with --duplicates and --shuffle", orderly)


def _spending(case: Case) -> Iterator[Item]:
    unbounded = [key for key, node in case.nodes.items() if grows_for_ever(node) and node.stored_bytes is None]
    yield from _unproved(case, gates.SPENDING, "grows with every run, with no retention and no known size", unbounded)
    policy, rules, flagged = case.facts.project.policy, all_rules(), {finding.rule for finding in case.findings}
    compared = [node for node in case.nodes.values() if node.cost and _ordinary_runs(node) >= _RUNS_FOR_A_JUMP]
    if young := [key for key, node in case.nodes.items() if node.cost and _ordinary_runs(node) < _RUNS_FOR_A_JUMP]:
        text = f"a jump in cost shows only after {_RUNS_FOR_A_JUMP} runs: {case.names(young)}"
        yield gates.SPENDING, Proof(NOT_RUN, text, None, tuple(young), excused=True)
    sized = [node for node in case.nodes.values() if (node.incremental or node.snapshot) and node.id not in unbounded]
    # These rules apply only where they find something, so they do not say what they passed.
    for rule, nodes, text in (
        ("cost/jump", compared, "no scan jumped from the earlier runs of"),
        ("cost/no-retention", sized, "there is a retention, or a small size, for"),
    ):
        if nodes and rule not in flagged and configured_severity(policy, rules[rule]) is not Severity.OFF:
            yield gates.SPENDING, Proof(PASS, f"{text} {counted(len(nodes), 'model')}")


def _ordinary_runs(node: Node) -> int:
    return sum(bool(node.cost and run.target == node.cost.target and not run.full_refresh) for run in node.history)
