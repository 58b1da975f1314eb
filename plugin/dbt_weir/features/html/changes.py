"""The page's changes, in the words of `weir diff`."""

from dbt_weir.features.diff.directory import Directory
from dbt_weir.features.diff.report import (
    conclusion,
    contract_and_version,
    cost_text,
    steps_text,
    to_retest,
    worst_first,
)
from dbt_weir.features.diff.result import Review, Verdict
from dbt_weir.reports.json import Json


def changes_data(review: Review) -> Json:
    directory = review.directory
    return {
        "decision": review.decision,
        "conclusion": conclusion(review),
        "cost": cost_text(review),
        "retest": directory.command(to_retest(review)),
        "items": [_change(directory, verdict) for verdict in worst_first(review)],
        "gaps": [{"name": directory.name(gap.node), "message": gap.message, "help": gap.help} for gap in review.gaps],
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
        "contract": contract_and_version(verdict),
        "broken": directory.summary(change.broken),
        "retest": directory.summary(change.affected) or "nothing downstream",
        "steps": steps_text(directory, verdict),
    }
