"""What a review of changes holds."""

from msgspec import Struct

from dbt_weir.checks.findings import Decision
from dbt_weir.features.diff.change import Change, Gap, Step
from dbt_weir.features.diff.directory import Directory
from dbt_weir.features.diff.states.sides import Sides
from dbt_weir.project.policy import Acknowledgement

WORST_FIRST = (Decision.BLOCKED, Decision.NOT_VERIFIED, Decision.APPROVED)


class Verdict(Struct, frozen=True, kw_only=True):
    """The decision on one change, with the answers to a reviewer's questions about it."""

    change: Change
    decision: Decision
    why: str
    help: str | None = None
    published: bool
    # None where the change could not be analysed.
    contract_preserved: bool | None
    needs_version: bool
    # What must be done besides deploying, and to which node.
    steps: tuple[tuple[Step, str], ...]
    acknowledgement: Acknowledgement | None


class CostChange(Struct, frozen=True):
    node: str
    # The bytes of an ordinary run. None where there is no dry run, and 0 where there is no model.
    before: int | None
    after: int | None


class Review(Struct, frozen=True):
    sides: Sides
    directory: Directory
    decision: Decision
    verdicts: tuple[Verdict, ...]
    gaps: tuple[Gap, ...]
    costs: tuple[CostChange, ...]
