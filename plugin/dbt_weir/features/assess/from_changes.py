"""The evidence that comes from the comparison with the base."""

from collections.abc import Iterator

from dbt_weir.checks.findings import Decision
from dbt_weir.features.assess import criteria
from dbt_weir.features.assess.evidence import FAIL, NOT_RUN, PASS, Item, ReleaseEvidence, follow_the_help
from dbt_weir.features.assess.result import Proof, Risk
from dbt_weir.features.diff.result import Review, Verdict
from dbt_weir.reports.terminal import count

_DIFF = "weir diff --base DIR"
_BOTH = (criteria.SCHEMA, criteria.CONSUMERS)


def from_changes(release: ReleaseEvidence) -> Iterator[Item]:
    diff = release.diff
    if diff is None:
        proof = Proof(NOT_RUN, "there is no base to compare with", criteria.WITH_BASE)
        yield from ((criterion, proof) for criterion in _BOTH)
        return
    groups: dict[tuple[str, Decision], list[Verdict]] = {}
    for verdict in diff.verdicts:
        yield from _risks(diff, verdict)
        own = criteria.criterion_of_change(verdict.change.what)
        reaches = verdict.change.broken or (own == criteria.SCHEMA and verdict.change.affected)
        for criterion in dict.fromkeys([own, criteria.CONSUMERS] if reaches else [own]):
            groups.setdefault((criterion, verdict.decision), []).append(verdict)
    for (criterion, decision), verdicts in groups.items():
        yield criterion, _proof(diff, decision, verdicts)
    yield from _gaps(release, diff)
    if not any(gap.node for gap in diff.gaps):
        judged = {criterion for criterion, _ in groups}
        exposures = count(len(release.facts.project.exposures), "exposure")
        quiet = ("no schema or query differs from the base", f"no change reaches a reader ({exposures} registered)")
        yield from (
            (criterion, Proof(PASS, text))
            for criterion, text in zip(_BOTH, quiet, strict=True)
            if criterion not in judged
        )
    sides = diff.sides
    if sides.base.invocation and sides.base.invocation == sides.head.invocation:
        yield Risk(criteria.SCHEMA, "the base is this same manifest, which is right only for a first release", None)


def _proof(diff: Review, decision: Decision, verdicts: list[Verdict]) -> Proof:
    if decision is Decision.APPROVED:
        return Proof(PASS, f"the comparison with the base approves {count(len(verdicts), 'change')}")
    first, nodes = verdicts[0], tuple(dict.fromkeys(each.change.node for each in verdicts if each.change.node))
    more = f" (and {len(verdicts) - 1:,} more)" if len(verdicts) > 1 else ""
    if decision is Decision.BLOCKED:
        return Proof(FAIL, f"{diff.directory.sentence(first.change)}, and {first.why}{more}", _DIFF, nodes)
    if loosened := next((each for each in verdicts if each.change.loosens), None):
        text = f"nobody has approved a loosening of the policy: {diff.directory.sentence(loosened.change)}{more}"
        return Proof(NOT_RUN, text, _DIFF, nodes, edit=follow_the_help(_DIFF))
    edit = f"acknowledge in weir.yml each change that `{_DIFF}` asks about"
    return Proof(
        NOT_RUN, f"nobody has acknowledged that {diff.directory.sentence(first.change)}{more}", _DIFF, nodes, edit=edit
    )


def _gaps(release: ReleaseEvidence, diff: Review) -> Iterator[Item]:
    for blocking in (True, False):
        if gaps := [gap for gap in diff.gaps if gap.blocking is blocking and gap.node]:
            nodes = tuple(dict.fromkeys(gap.node for gap in gaps))
            text, edit = f"not compared with the base: {release.names(nodes)}", f"close each gap that `{_DIFF}` shows"
            proof = Proof(NOT_RUN, text, _DIFF, nodes, excused=not blocking, edit=edit)
            yield from ((criterion, proof) for criterion in _BOTH)
            yield from () if blocking else release.risks(criteria.SCHEMA, "not compared with the base", nodes)
    for gap in (gap for gap in diff.gaps if not gap.node):
        proof = Proof(NOT_RUN, gap.message, _DIFF, edit=follow_the_help(_DIFF))
        yield (criteria.QUALITY, proof) if gap.blocking else Risk(criteria.QUALITY, gap.message, None)


def _risks(diff: Review, verdict: Verdict) -> Iterator[Risk]:
    criterion, nodes = criteria.criterion_of_change(verdict.change.what), diff.sides.head.project.nodes
    if accepted := verdict.acknowledgement:
        text = f"acknowledged ({accepted.reason}): {diff.directory.sentence(verdict.change)}"
        yield Risk(criterion, text, accepted.owner, tuple(filter(None, [verdict.change.node])))
    for step, key in verdict.steps if verdict.decision is Decision.APPROVED else ():
        text = f"{diff.directory.name(key)} needs a {step.value.replace('-', ' ')}"
        yield Risk(criterion, text, nodes[key].owner if key in nodes else None, (key,))
