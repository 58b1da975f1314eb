"""What a rule is, and the list of them all."""

from collections.abc import Callable, Iterator, Mapping
from datetime import date

from msgspec import Struct

from dbt_weir.analysis.facts import Model
from dbt_weir.project.baseline import Accepted
from dbt_weir.project.model import FileCheck, Node
from dbt_weir.project.policy import Severity, Waiver

FAIL, WARN = Severity.FAIL, Severity.WARN
# The subject of the problem that stands for a rule's crash.
CRASH = "crash"
# The fixes for missing evidence that several checks give.
LIST_COLUMNS = "run `dbt compile` and `dbt docs generate`, so that the columns can be listed"
SAVE_BOTH_BRANCHES = "run `weir init` and then `dbt compile`, which saves both branches"
CLOSE_THE_GAP = "close the gap that `weir lineage` shows, or tag or declassify the columns behind it"


class Problem(Struct, frozen=True):
    # Follows the name of the node, or of its column: "merges without a key".
    message: str
    help: str
    column: str | None = None
    # The rule could not decide.
    unverified: bool = False
    # Replaces the rule's default for this problem. weir.yml still has the last word.
    severity: Severity | None = None
    via: tuple[str, ...] = ()
    # The id of the node where the trouble starts, if that is not this one.
    cause: str | None = None
    # Tells this problem from the rule's others on the same node and column. Part of the fingerprint.
    subject: str = ""
    # Words to look for in the user's file, best first, to find the line. The column's name is tried last.
    near: tuple[str, ...] = ()
    # The fix lies in the YAML file, not in the SQL.
    in_yaml: bool = False
    # Reported, but it bars nothing, whatever the severity.
    advisory: bool = False


Inspect = Callable[[Model], Iterator[Problem]]
Applies = Callable[[Model], bool]


class Rule(Struct, frozen=True):
    name: str
    default: Severity
    inspect: Inspect
    # Whether a node gives the rule anything to check. A check none of whose rules applies anywhere is not-run.
    applies: Applies

    @property
    def check(self) -> str:
        return self.name.partition("/")[0]


RULES: dict[str, Rule] = {}


def _has_query(model: Model) -> bool:
    return model.node.has_query


def rule(name: str, *, default: Severity, applies: Applies = _has_query) -> Callable[[Inspect], Inspect]:
    """Register a rule. Its docstring is its documentation: one line of what, then why."""

    def register(inspect: Inspect) -> Inspect:
        RULES[name] = Rule(name, default, inspect, applies)
        return inspect

    return register


class WaiverUse(Struct, frozen=True):
    """One waiver, which many nodes may share through a folder or a selector, and what came of it."""

    waiver: Waiver
    # The checked nodes that carry it.
    nodes: tuple[Node, ...]
    # Its rule reached a verdict on every node that carries it, and found nothing for it to waive.
    idle: bool


class Outcome(Struct, frozen=True):
    """What the rules on nodes left behind, for the rules that judge the audit itself."""

    today: date
    checked: tuple[Node, ...]
    ungoverned: tuple[Node, ...]
    selective: bool
    waivers: tuple[WaiverUse, ...]
    # The models that share a budget: those of this invocation, the checked ones among them, and those outside it.
    together: tuple[Model, ...] = ()
    apart: tuple[Model, ...] = ()
    # One model of a build is being checked, so the totals are still running.
    running: bool = False
    # The baseline's entries that no longer apply.
    stale: tuple[Accepted, ...] = ()
    files: FileCheck | None = None


Review = Callable[[Outcome], Iterator[tuple[Node | None, Problem]]]


class AuditRule(Struct, frozen=True):
    """A rule that runs once, after the others. Its findings cannot be waived."""

    name: str
    default: Severity
    inspect: Review

    @property
    def check(self) -> str:
        return self.name.partition("/")[0]


AUDIT_RULES: dict[str, AuditRule] = {}


def audit_rule(name: str, *, default: Severity) -> Callable[[Review], Review]:
    def register(inspect: Review) -> Review:
        AUDIT_RULES[name] = AuditRule(name, default, inspect)
        return inspect

    return register


def registered() -> Mapping[str, Rule | AuditRule]:
    return {**RULES, **AUDIT_RULES}
