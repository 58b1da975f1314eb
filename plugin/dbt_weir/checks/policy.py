"""The declarations themselves: can they be read, and do the waivers still hold?"""

from collections.abc import Iterator

from dbt_weir.analysis.facts import Model
from dbt_weir.checks.names import ALL_CHECKS, suggest
from dbt_weir.checks.rule import AUDIT_RULES, FAIL, RULES, WARN, Outcome, Problem, WaiverUse, audit_rule, rule
from dbt_weir.project.model import FileCheck, Mistake, Node

NOTICE_DAYS = 14
STALE_MANIFEST = "policy/stale-manifest"

Verdicts = Iterator[tuple[Node | None, Problem]]


def _any_node(model: Model) -> bool:
    return True


@rule("policy/near-miss", default=WARN, applies=_any_node)
def keys_are_spelled_right(model: Model) -> Iterator[Problem]:
    """A `meta` key that is nearly one of weir's is probably a typo.

    weir ignores keys that it does not know, since other tools read `meta` too. So `scan_buget` would set no budget.
    An unreadable `runs_per_day`, `export_region` or `subject` may be another tool's, so it is also reported here,
    unless a budget, a price or a regional limit depends on it. So is an unreadable `ml_` or `kafka_` key that stands
    alone, and an `event_taxonomy` that is only text.
    """
    for mistake in model.node.mistakes:
        if mistake.near_miss:
            yield _about(mistake)


@rule("policy/unreadable", default=FAIL, applies=_any_node)
def values_can_be_read(model: Model) -> Iterator[Problem]:
    """A declared value must be readable.

    The project asked for something to be checked, and it is not being checked. The finding is unverified and bars
    approval, also when only some checks are asked for.
    """
    for mistake in model.node.mistakes:
        if not mistake.near_miss:
            yield _about(mistake)


def _about(mistake: Mistake) -> Problem:
    quoted = tuple(mistake.message.split("`")[1::2])
    return Problem(
        mistake.message,
        help=mistake.help,
        column=mistake.column,
        unverified=not mistake.near_miss,
        subject=quoted[0] if quoted else mistake.message,
        near=tuple(words.partition(":")[0] for words in quoted),
        in_yaml=True,
    )


@audit_rule("policy/waiver-expired", default=WARN)
def waivers_are_in_date(outcome: Outcome) -> Verdicts:
    """A waiver past its `until` date waives nothing.

    It holds through that day. Afterwards the findings that it covered count again.
    """
    for use in outcome.waivers:
        if use.waiver.until < outcome.today:
            fix = f"fix the finding and remove the waiver, or ask {use.waiver.owner} for a new date"
            yield from _on_carriers(use, f"that expired on {use.waiver.until}", fix)


@audit_rule("policy/waiver-expiring", default=WARN)
def waivers_have_time_left(outcome: Outcome) -> Verdicts:
    """A waiver ends within 14 days.

    Its owner hears of it before the finding returns and stops a run.
    """
    for use in outcome.waivers:
        if 0 <= (use.waiver.until - outcome.today).days <= NOTICE_DAYS and not use.idle:
            fix = f"fix the finding by then, or ask {use.waiver.owner} for a new date"
            yield from _on_carriers(use, f"that ends on {use.waiver.until}", fix)


@audit_rule("policy/waiver-unused", default=WARN)
def waivers_are_needed(outcome: Outcome) -> Verdicts:
    """A waiver that matches no finding should go.

    Left in place, it would hide the next real finding. It is reported only if its rule reached a verdict on every node
    that carries it, so a folder's waiver is in use while one model needs it.
    """
    for use in outcome.waivers:
        name = use.waiver.rule
        if use.waiver.until < outcome.today:
            continue
        if name in AUDIT_RULES:
            yield from _on_carriers(
                use, "which cannot be waived", "remove it, and set that rule's severity in weir.yml"
            )
        elif name not in RULES and name not in ALL_CHECKS:
            yield from _on_carriers(use, "which is no rule or check", suggest(name, [*ALL_CHECKS, *RULES]))
        elif use.idle:
            yield from _on_carriers(use, "that matches no finding", "remove the waiver")


def _on_carriers(use: WaiverUse, trouble: str, fix: str) -> Verdicts:
    waiver = use.waiver
    message = f"has a waiver of {waiver.rule}{',' if trouble.startswith('which') else ''} {trouble}"
    for node in use.nodes:
        near = (waiver.rule, "waive")
        yield node, Problem(message, fix, column=waiver.column, subject=waiver.rule, near=near, in_yaml=True)


@audit_rule("policy/stale-baseline", default=WARN)
def baseline_entries_are_needed(outcome: Outcome) -> Verdicts:
    """An entry of the baseline that matches no finding should go.

    Left in place, it would let the same fault back in. It is reported only if its rule reached a verdict on its node,
    or the node is gone.
    """
    nodes = {node.id: node for node in outcome.checked} if outcome.stale else {}
    fix = "run `weir baseline --prune`"
    for entry in outcome.stale:
        if node := nodes.get(entry.node):
            message = f"no longer has the {entry.rule} that the baseline accepts"
            yield node, Problem(message, fix, entry.column or None, subject=entry.fingerprint)
        else:
            message = f"the baseline accepts a {entry.rule} of {entry.node}, which is gone"
            yield None, Problem(message, fix, subject=entry.fingerprint)


def stale_message(files: FileCheck) -> str:
    first, more = ", ".join(files.changed[:3]), len(files.changed) - 3
    return f"{files.manifest} is older than {first}" + (f" and {more:,} more" if more > 0 else "")


def stale_help(files: FileCheck) -> str:
    return "run `dbt compile`" + ("" if files.root and files.root.samefile(".") else f" in {files.root}")


@audit_rule(STALE_MANIFEST, default=FAIL)
def manifest_is_up_to_date(outcome: Outcome) -> Verdicts:
    """The manifest must be of the project's files as they are now.

    After a file is edited, added or deleted, the manifest describes code that will not run. Then no other rule is
    checked, and the result is not verified. Files are compared by their content. No waiver, baseline or severity in
    weir.yml lifts this.
    """
    if outcome.files and outcome.files.changed:
        yield None, Problem(stale_message(outcome.files), stale_help(outcome.files), unverified=True)


@audit_rule("policy/nothing-checked", default=FAIL)
def some_model_is_checked(outcome: Outcome) -> Verdicts:
    """An audit that checks no model proves nothing.

    The manifest has no models, the selection holds none, or all belong to installed packages. The finding is
    unverified and bars approval. Selecting only the project's own sources or seeds is not reported.
    """
    if any(node.has_query for node in outcome.checked):
        return
    if any(node.has_query for node in outcome.ungoverned):
        cause, fix = "every model belongs to an installed package", "set `packages: govern` in weir.yml to check them"
    elif not outcome.selective:
        cause, fix = "the manifest has no enabled model", "pass the manifest of a project that has models"
    elif not outcome.checked:
        cause, fix = "the selection holds none", "select at least one of the project's own models"
    else:
        return
    yield None, Problem(f"no model was checked: {cause}", help=fix, unverified=True)
