"""A review of changes as a short comment for a pull request, in GitHub's Markdown."""

from collections.abc import Iterator

from dbt_weir.checks.findings import Decision
from dbt_weir.features.diff import report
from dbt_weir.features.diff.change import What
from dbt_weir.features.diff.directory import Directory
from dbt_weir.features.diff.result import Review, Verdict
from dbt_weir.reports.markdown import code_block, escape, table
from dbt_weir.reports.terminal import some

_ROWS = 12
_GAPS = 3
_LONGEST_COMMAND = 2000


def review_markdown(review: Review) -> str:
    directory = review.directory
    parts = [f"### weir: {review.decision.value}", f"{report.conclusion(review).capitalize()}."]
    if review.verdicts:
        parts += ["\n".join(_table(review, directory)), *_notes(review, directory)]
    # A reviewer's approval covers every one of these, so none is folded away.
    if loosened := [verdict for verdict in review.verdicts if verdict.change.loosens]:
        items = (f"- {escape(directory.sentence(each.change))} ({each.change.id})" for each in loosened)
        parts += [
            "**This change loosens the policy,** which only a reviewer or the base can approve:",
            "\n".join(items),
        ]
    for gap in review.gaps[:_GAPS]:
        parts.append(f"**Not compared:** {escape(f'{directory.name(gap.node)} {gap.message}'.strip())}.")
    if len(review.gaps) > _GAPS:
        parts.append(f"And {len(review.gaps) - _GAPS:,} more that could not be compared.")
    return "\n\n".join(parts)


def _table(review: Review, directory: Directory) -> Iterator[str]:
    verdicts = report.worst_first(review)
    rows = [["Change", "Class", "Contract", "New version", "Retest", "Steps", "Decision"]]
    for verdict in verdicts[:_ROWS]:
        cells = [
            directory.sentence(verdict.change),
            verdict.change.grade.value,
            report.contract_text(verdict),
            "needed" if verdict.needs_version else "no",
            directory.summary(verdict.change.affected) or "nothing",
            report.steps_text(directory, verdict) or "none",
            _decision(verdict),
        ]
        rows.append(cells)
    yield table(rows)
    if len(verdicts) > _ROWS:
        yield f"\nAnd {len(verdicts) - _ROWS:,} more, which `weir diff --all` shows."


def _decision(verdict: Verdict) -> str:
    needs_reason = verdict.acknowledgement or verdict.change.absorbed_by or verdict.decision is not Decision.APPROVED
    return f"{verdict.decision.value}: {verdict.why}" if needs_reason else verdict.decision.value


def _notes(review: Review, directory: Directory) -> Iterator[str]:
    yield f"**Scan cost:** {escape(report.cost_text(review) or 'no stored model is affected')}."
    exposed = [verdict.change for verdict in review.verdicts if verdict.change.what is What.PII_EXPOSED]
    unseen = review.gaps or any(verdict.change.what is What.UNANALYSED for verdict in review.verdicts)
    names = some([directory.subject(change.node, change.column) for change in exposed])
    nothing = "none in what could be compared" if unseen else "none"
    yield f"**Newly exposed personal data:** {escape(names) or nothing}."
    if command := directory.command(report.to_retest(review)):
        too_long = "**Retest** the `selector` that `weir diff --format json` gives."
        yield f"**Retest**\n\n{code_block([command], 'sh')}" if len(command) <= _LONGEST_COMMAND else too_long
    unverified = [verdict for verdict in report.worst_first(review) if verdict.decision is Decision.NOT_VERIFIED]
    if waiting := [verdict for verdict in unverified if not verdict.change.loosens][:_ROWS]:
        entries = [
            f"  - {{change: {v.change.id}, reason: , owner: }}  # {directory.sentence(v.change)}" for v in waiting
        ]
        block = code_block(["acknowledge:", *entries], "yaml")
        yield f"**To acknowledge,** fill this in and add it to weir.yml:\n\n{block}"
