"""The page's changes, in the words of `weir diff`."""

from dbt_weir.features.diff.consumers_report import Directory
from dbt_weir.features.diff.report import (
    conclusion,
    contract_text,
    cost_text,
    directory_of,
    steps_text,
    to_retest,
    worst_first,
)
from dbt_weir.features.diff.review import Review, Verdict
from dbt_weir.reports.json import Json


def changes_data(review: Review) -> Json:
    directory = directory_of(review)
    return {
        "decision": review.decision,
        "conclusion": conclusion(review),
        "cost": cost_text(review, directory),
        "retest": directory.command(to_retest(review.verdicts)),
        "items": [_change(directory, verdict) for verdict in worst_first(review)],
        "gaps": [
            {"name": directory.name(gap.node), "message": gap.message, "help": gap.help} for gap, _ in review.gaps
        ],
    }


def _change(directory: Directory, verdict: Verdict) -> Json:
    change = verdict.change
    return {
        "id": change.id,
        "node": change.node,
        "column": change.column,
        "subject": directory.subject(change.node, change.column),
        "message": change.message,
        "kind": change.what,
        "class": change.grade,
        "decision": verdict.decision,
        "why": verdict.why,
        "help": verdict.help,
        "contract": f"{contract_text(verdict)}, {'needs a' if verdict.needs_version else 'needs no'} new version",
        "broken": directory.summary(change.broken),
        "retest": directory.summary(change.affected) or "nothing downstream",
        "steps": steps_text(directory, verdict),
    }
