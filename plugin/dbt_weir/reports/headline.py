"""The first lines of an audit: what was checked, what was not, and the command to run next."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from dbt_weir.checks.budgets import is_budgeted
from dbt_weir.checks.findings import Audit, CheckStatus, Finding, Status
from dbt_weir.checks.names import check_of
from dbt_weir.project.model import Kind, Node, Project
from dbt_weir.project.policy import Severity
from dbt_weir.reports.terminal import count, safe, some

_LABEL_WIDTH = len("Not checked: ")
# A check that lacks what it mainly works from is named by the rules that did run, so that it is not said to be both
# checked and not checked. A rule that is not listed here goes by its own name.
_SUBJECTS = {
    "contract/source-drift": "pinned source schemas",
    "contract/layer-order": "layer order",
    "contract/exposure-column": "columns that exposures read",
    "contract/retired-consumer": "readers of retired models",
    "pii/suspected": "columns that look personal",
    "pii/unnamed-columns": "tables marked as personal",
    **dict.fromkeys(("pii/no-erasure", "pii/no-key-table", "pii/no-subject-key", "pii/unknown-subject"), "erasure"),
    "pii/outlives-retention": "retention of personal data",
    "pii/not-allowed": "where personal data is allowed",
    "cost/jump": "jumps in cost",
    "cost/cross-join": "cross joins",
    "cost/egress": "data that leaves its region",
    "cost/no-retention": "tables that grow for ever",
    "cost/over-total": "shared budgets",
    "policy/near-miss": "misspelt `meta` keys",
    "policy/unreadable": "unreadable values",
    "policy/movable-threshold": "test thresholds set by a var",
}
# Such as models/data_marts or models/mart, but not models/smart_meters.
_LIKE_MARTS = re.compile(r"((?:[\w.-]+/)+?(?:[\w.-]*[_-]|data)?marts?(?:[_-][\w.-]*)?)/", re.IGNORECASE)


def idle_checks(audit: Audit) -> list[str]:
    """Return the checks that were asked for, and had nothing to check or are off."""
    return [name for name, status in audit.checks.items() if status is CheckStatus.NOT_RUN and name in audit.requested]


def headline(project: Project, audit: Audit, worst_first: Sequence[Finding]) -> Iterator[str]:
    lacking = _lacking(project, audit)
    yield safe(_checked(project, audit, lacking))
    for index, line in enumerate(_not_checked(project, audit, lacking)):
        yield safe(f"{'' if index else 'Not checked:':<{_LABEL_WIDTH}}{line}")
    if step := _next_step(project, audit, worst_first):
        yield safe(f"Next: {step}")


def models_left_out(project: Project, audit: Audit) -> str:
    """Say how few models were checked, if a selection or an installed package left any out."""
    every, checked = [node for node in project.nodes.values() if node.has_query], len(_models(project, audit))
    if checked == len(every):
        return ""
    noun = "models" if all(node.kind is Kind.MODEL for node in every) else "models and snapshots"
    return f"only {checked:,} of {len(every):,} {noun} {'was' if checked == 1 else 'were'} checked"


def scope_notes(project: Project, audit: Audit) -> dict[str, str]:
    """Say what a check's status is about, where its name would promise more or explain nothing."""
    partial = {check: _rules_run(audit, check) for check in _lacking(project, audit)}
    notes = {check: f"checked only for {some(subjects)}" for check, subjects in partial.items() if subjects}
    if audit.checks.get("policy") is CheckStatus.PASS and (subjects := _rules_run(audit, "policy")):
        notes["policy"] = f"checked for {some(subjects)}"
    return notes


def _models(project: Project, audit: Audit) -> list[Node]:
    return [node for node_id in audit.checked if (node := project.nodes[node_id]).has_query]


def _rules_run(audit: Audit, check: str) -> list[str]:
    """Return what each of a check's rules looked for, if it applied or found something."""
    names = audit.applied.union(finding.rule for finding in audit.findings) - {"policy/nothing-checked"}
    own = {name for name in names if check_of(name) == check and check in audit.requested}
    return [*dict.fromkeys(text for name, text in _SUBJECTS.items() if name in own), *sorted(own - _SUBJECTS.keys())]


def _subjects(audit: Audit, check: str, lacking: Mapping[str, str]) -> list[str]:
    if audit.checks[check] is CheckStatus.NOT_RUN:
        return []
    if check == "policy":
        return ["mistakes in settings"] if _rules_run(audit, check) else []
    return _rules_run(audit, check) if check in lacking else [check]


def _checked(project: Project, audit: Audit, lacking: Mapping[str, str]) -> str:
    kinds = Counter(project.nodes[node_id].kind for node_id in audit.checked)
    nodes = ", ".join(count(kinds[kind], kind.value) for kind in Kind if kinds[kind] or kind is Kind.MODEL)
    ran = [subject for check in audit.checks for subject in _subjects(audit, check, lacking)]
    return f"Checked {nodes} of {project.name} ({project.adapter}) for {', '.join(ran) or 'nothing'}."


def _not_checked(project: Project, audit: Audit, lacking: Mapping[str, str]) -> Iterator[str]:
    models = _models(project, audit)
    if theirs := [node for node_id in audit.ungoverned if (node := project.nodes[node_id]).has_query]:
        packages = some(sorted({node.package for node in theirs}))
        fix = "To check them, set `packages: govern` in weir.yml."
        yield f"{count(len(theirs), 'model')} of installed packages ({packages}). {fix}"
    if uncompiled := sum(map(_is_not_compiled, models)):
        yield f"the SQL of {count(uncompiled, 'model')}, which is not compiled."
    # With every model left out, no other reason matters.
    if models or not theirs:
        yield from _gaps(project, audit, lacking)


def _is_not_compiled(node: Node) -> bool:
    return node.has_query and not (node.python or node.code.ordinary or node.code.full_refresh)


def _any_model(project: Project, audit: Audit) -> str:
    """What holds for the models that were checked may not hold for the others."""
    return "checked model" if models_left_out(project, audit) else "model"


def _lacking(project: Project, audit: Audit) -> dict[str, str]:
    """A check may find something and still lack most of what it works from, so its status alone does not decide."""
    models, model = _models(project, audit), _any_model(project, audit)
    is_tagged = any(column.pii for node in project.nodes.values() for column in node.columns)
    is_published = any(node.published for node in models)
    published = (
        "listed under `published` in weir.yml"
        if project.policy.published_declared
        else "public, in a folder named `marts` or read by an exposure"
    )
    lacking = {}
    if not (is_published or any(node.contract_enforced for node in models)):
        lacking["contract"] = f"column contracts, since no {model} is {published}."
    if "partition" in idle_checks(audit):
        lacking["partition"] = f"partition filters, since no {model} stores rows of a known large table."
    if not (is_tagged or project.policy.projects):
        lacking["pii"] = "where personal data ends up, since no column is tagged `pii`."
    elif not is_published:
        lacking["pii"] = f"personal data in published models, since no {model} is {published}."
    if not any(map(is_budgeted, models)):
        lacking["cost"] = f"scan budgets, since no {model} has a `scan_budget`."
    if not any(node.incremental for node in models):
        lacking["rerun"] = f"reruns, since no {model} is incremental."
    return lacking


def _gaps(project: Project, audit: Audit, lacking: Mapping[str, str]) -> Iterator[str]:
    idle = idle_checks(audit)
    turned_off = [name for name, severity in project.policy.severities.items() if severity is Severity.OFF]
    for check in audit.requested:
        if check in idle and (names := [name for name in turned_off if check_of(name) == check]):
            yield f"{some(names)}, which weir.yml turns off."
            continue
        if check in lacking:
            yield lacking[check]
        elif check in idle and check == "policy":
            yield f"mistakes in settings, since no {_any_model(project, audit)} has settings in `meta` or weir.yml."
        elif check in idle:
            yield f"{check}, since none of its rules applies."
        if check == "contract" and not project.policy.published_declared:
            yield from _how_to_publish(project, audit, has_contracts=check not in lacking)


def _how_to_publish(project: Project, audit: Audit, *, has_contracts: bool) -> Iterator[str]:
    """Other folders are only suggested: a published model is gated, and fails if it leaks a tagged column."""
    models = _models(project, audit)
    paths = (
        node.path.removeprefix(f"dbt_packages/{node.package}/")
        for node in models
        if node.kind is Kind.MODEL and node.has_table and not (node.published or node.contract_enforced)
    )
    found = Counter(match[1] for path in paths if (match := _LIKE_MARTS.match(path)))
    folders = [folder for folder, _ in found.most_common()]
    selectors = [f"path:{folder}" for folder in folders[:2] or ["models/FOLDER"]]
    has_others = any(node.published and node.governed for node in project.nodes.values())
    setting = f"`published: [{', '.join(selectors + ['...'] * (has_others or len(folders) > 2))}]`"
    if has_contracts:
        if folders:
            yield f"column contracts in {some(folders, 'folder')}, since only a folder named `marts` counts as marts."
            yield f"  To check them, list every published model in weir.yml: {setting}."
    elif folders or (models and not has_others):
        yield f"  To name your marts, set {setting} in weir.yml."


def _next_step(project: Project, audit: Audit, worst_first: Sequence[Finding]) -> str | None:
    """Choose the command that gains most: first evidence that is missing, then what blocks, then drafts."""
    open_findings = [finding for finding in worst_first if finding.status is not Status.WAIVED]
    checked = [project.nodes[node_id] for node_id in audit.checked]
    if any(map(_is_not_compiled, checked)):
        return "`dbt docs generate` compiles the models, so that their SQL can be checked."
    if blocking := [finding for finding in open_findings if finding.blocking]:
        if rule := _first_built_in(blocking):
            return f"`weir explain {rule}` shows how to fix what blocks approval."
        return f"follow the help under {blocking[0].rule}, a rule of your own that blocks approval."
    inputs = [node for node in checked if not node.has_query]
    if inputs and not any(node.observed or node.pin_schema for node in inputs):
        # A seed that was never loaded is in no catalog, however often that is generated.
        first = "dbt seed && " if all(node.kind is Kind.SEED for node in inputs) else ""
        return f"`{first}dbt docs generate` lists each existing table's columns and size, so that more can be checked."
    if suspects := _of_rule(open_findings, "pii/suspected"):
        return f"`weir suggest --kinds pii` drafts tags for the {count(suspects, 'column')} that may be personal."
    if missing := _of_rule(open_findings, "contract/missing"):
        return f"`weir suggest --kinds contracts` drafts the {count(missing, 'missing contract')}."
    if rule := _first_built_in(open_findings):
        return f"`weir explain {rule}` explains a finding."
    if "pii" in idle_checks(audit):
        return "`weir pii --scan` samples the warehouse for personal values."
    return None


def _first_built_in(findings: list[Finding]) -> str | None:
    """`weir explain` reads no project, so it does not know a project's own rules."""
    return next((finding.rule for finding in findings if check_of(finding.rule) != "custom"), None)


def _of_rule(findings: list[Finding], rule: str) -> int:
    return sum(finding.rule == rule for finding in findings)
