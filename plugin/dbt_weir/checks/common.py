"""The problems that rules of several checks report, so that they word them in the same way."""

import re

from dbt_weir.analysis.facts import Model
from dbt_weir.analysis.lineage import Gap
from dbt_weir.analysis.node_columns import NotAnalysed
from dbt_weir.checks.rule import Problem, unverified
from dbt_weir.project.policy import Severity
from dbt_weir.project.values import closest, unquote

# The help for evidence that is missing. `weir assess` takes its next step from a help that starts with "run `...`".
COMPILE = "run `dbt compile`"
LIST_COLUMNS = "run `dbt compile` and `dbt docs generate`, so that the columns can be listed"
SAVE_BOTH_BRANCHES = "run `weir init` and then `dbt compile`, which saves both branches"
CLOSE_THE_GAP = "close the gap that `weir lineage` shows, or tag or declassify the columns upstream of it"

BRANCH_NOT_COMPILED = "its incremental branch has not been compiled"
JINJA_COMMENT = re.compile(r"\{#.*?(?:#\}|\Z)", re.DOTALL)


def compile_or(model: Model, help: str) -> str:
    """Return the help for a model whose SQL could not be read. If it has no compiled SQL, that comes first."""
    return COMPILE if model.columns.not_analysed is NotAnalysed.NOT_COMPILED else help


def gap_reason(model: Model, gap: Gap) -> str:
    """Say why lineage stops, and in which model if that is another one."""
    cause = model.facts.node(gap.cause)
    return f"in {cause.name}, {gap.reason}" if cause.has_query and cause.id != model.node.id else gap.reason


def missing_column(
    model: Model,
    name: str,
    role: str,
    help: str,
    *,
    severity: Severity | None = None,
    subject: str = "",
    near: tuple[str, ...] = (),
) -> Problem:
    """Report a declared column that the model does not list. `role` says who declares it: "is in `ml_label`"."""
    if star := model.columns.shape.unlisted:
        return unverified(role, star.reason, LIST_COLUMNS, name, severity=severity, subject=subject, near=near)
    if meant := closest(unquote(name).lower(), model.columns.index, 0.8):
        help = f"did you mean `{meant}`? If not, {help}"
    return Problem(f"{role}, but does not exist", help, name, severity=severity, subject=subject, near=near)
