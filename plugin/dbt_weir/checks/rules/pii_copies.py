"""The copies of personal data: each can be erased, goes only where it is allowed, and is not kept too long.

The analyses are imported inside the rules, so that a project with no personal data does not load them.
"""

import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from dbt_weir.analysis.facts import Facts, Model
from dbt_weir.checks.common import CLOSE_THE_GAP
from dbt_weir.checks.rule import FAIL, WARN, Problem, rule
from dbt_weir.project.durations import in_days
from dbt_weir.project.model import Erasure, Node
from dbt_weir.project.values import PERSONAL, fold

if TYPE_CHECKING:
    from dbt_weir.analysis.inventory import Limit
    from dbt_weir.analysis.personal import Personal

_SUPPRESSED = r"""\bweir_(?:is_erased|pseudonymised)\s*\(\s*(?:subject\s*=\s*)?['"](\w+)['"]\s*,"""
_LENGTHS = "write it as `400 days`, `18 months` or `forever`"


def _has_tags(model: Model) -> bool:
    return model.facts.has_personal_data


def _has_tags_and_subjects(model: Model) -> bool:
    return model.facts.has_personal_data and model.facts.has_subjects


def _givers(model: Model) -> list[Model]:
    """The parents whose personal data it holds."""
    from dbt_weir.analysis.inventory import spot, trace

    feeds = (feed for each in model.personal for feed in trace(model.facts, spot(each.mark)).feeds)
    return [model.facts.model(node_id) for node_id in sorted({node_id for node_id, _ in feeds})]


def _first_tagged(facts: Facts) -> str | None:
    tagged = (node for node in facts.project.nodes.values() if node.governed and any(c.pii for c in node.columns))
    return next((node.id for node in tagged if not facts.is_read_by_a_source(node)), None)


def _subjects(facts: Facts) -> list[str]:
    return facts.project.subjects


@rule(
    "pii/unknown-subject",
    default=FAIL,
    applies=lambda model: "weir_" in model.node.raw_code and model.facts.has_subjects,
)
def suppressed_subjects_are_declared(model: Model) -> Iterator[Problem]:
    """A model must suppress erased people under a subject that the project declares.

    `weir erase` records each id under its subject. Under another word, `weir_is_erased` and `weir_pseudonymised` find
    nobody, and the next delivery brings the people back.
    """
    known = model.facts.once(_subjects)
    for name in re.findall(_SUPPRESSED, re.sub(r"(?s)\{#.*?(?:#\}|\Z)", "", model.node.raw_code)):
        if name.lower() not in known:
            fix = f"name one of {', '.join(known)}, or " if known else ""
            fix += f"set `subject: {name}` on the column that has the id"
            yield Problem(f"suppresses the subject `{name}`, which no column declares", fix, subject=name, near=(name,))


@rule("pii/no-erasure", default=WARN, applies=_has_tags)
def personal_data_has_a_strategy(model: Model) -> Iterator[Problem]:
    """A table with personal data should say how a person is erased from it.

    The tables below it inherit `erasure`, so the question is asked once, where the data enters. A project that declares
    no `subject` and no `erasure` at all is asked only once, unless weir.yml names this rule under `rules`.
    """
    facts = model.facts
    fix = "set `erasure: delete`, `pseudonymise` or `shred` in its meta"
    if not facts.has_subjects and "pii/no-erasure" not in model.policy.severities:
        if model.node.id == facts.once(_first_tagged):
            message = "holds personal data, and no table of the project says how a person is erased"
            fix += ", and `subject: customer` on the column that identifies the person"
            yield Problem(message, fix, in_yaml=True, advisory=True)
        return
    from dbt_weir.analysis.subjects import holding

    if not model.personal or holding(facts, model.node.id).strategy or facts.is_second_name(model.node):
        return
    if not any(giver.node.governed for giver in _givers(model)):
        yield Problem("holds personal data, and has no erasure strategy", fix, in_yaml=True)


def _keyless(model: Model) -> dict[str, str]:
    """The first personal column about each subject that has no key here. A subject that is not known is ``."""
    from dbt_weir.analysis.subjects import holding

    held = holding(model.facts, model.node.id)
    # Its values can no longer be read once the key is destroyed, so its rows need not be found.
    if held.strategy is Erasure.SHRED:
        return {}
    missing: dict[str, str] = {}
    for column in (column for column in held.columns.values() if column.personal):
        for subject in sorted(column.about) or [""]:
            if not held.keys(subject):
                missing.setdefault(subject, column.name)
    return missing


def _told_keyless(facts: Facts, node: Node) -> frozenset[str]:
    """The subjects whose missing key is reported on this node or above it."""
    model = facts.model(node.id)
    missing = frozenset(_keyless(model))
    return missing if node.governed and not node.is_inlined else missing & _told_above(model)


def _told_above(model: Model) -> frozenset[str]:
    told = model.facts.per_node(_told_keyless)
    return frozenset[str]().union(*(told(giver.node.id) for giver in _givers(model)))


@rule("pii/no-subject-key", default=WARN, applies=_has_tags_and_subjects)
def stored_personal_data_has_a_key(model: Model) -> Iterator[Problem]:
    """A stored copy of personal data should have a column by which a person's rows are found.

    A key is a column with `subject` in its meta, or a copy of one. A hash of it is not. Snapshots, quarantine tables,
    delivered files and the failures that a test stores are copies too. Only the first copy with no key is reported.
    """
    from dbt_weir.analysis.inventory import failure_tables

    if not model.node.is_inlined and not model.facts.is_second_name(model.node):
        yield from _missing_keys(model, None)
    for copy in failure_tables(model):
        yield from _missing_keys(copy, copy.node.name)


def _missing_keys(copy: Model, test: str | None) -> Iterator[Problem]:
    from dbt_weir.analysis.subjects import holding

    held = holding(copy.facts, copy.node.id)
    stores = f"has the test {test}, which stores" if test else "stores"
    if held.gap and not (held.has_personal_data or any(column.key_of for column in held.columns.values())):
        if held.gap.risky:
            fix = "run `dbt compile`" if test else "tag its personal columns, and set `subject` on its key"
            message, cause = f"{stores} rows that may be personal: {held.gap.reason}", None if test else held.gap.cause
            yield Problem(message, fix, unverified=True, cause=cause, subject=test or "")
        return
    told = _told_above(copy)
    for subject, column in _keyless(copy).items():
        if subject not in told:
            fix = f"keep the person's id in it, or set `subject: {subject or 'customer'}` on the column that holds it"
            yield Problem(
                f"{stores} personal data ({column}) with no key to find {f'a {subject}' if subject else 'a person'} by",
                "select the person's id too, or set `store_failures_as: view`" if test else fix,
                unverified=held.gap is not None,
                subject=f"{test or ''} {subject}",
                in_yaml=bool(test) or not copy.node.has_query,
            )


@rule("pii/no-key-table", default=FAIL, applies=lambda model: model.node.privacy.erasure is Erasure.SHRED)
def shredding_has_a_key_table(model: Model) -> Iterator[Problem]:
    """A table that says `erasure: shred` must name a table in which a person's key can be found and destroyed.

    `key_table` is a source or model that stores one key for each person, with `subject` on the column of their id.
    """
    from dbt_weir.analysis.subjects import find_table, holding

    name, facts = model.node.privacy.key_table, model.facts
    fix = "set `key_table` to the source or model that stores one key for each person"
    table = find_table(facts, name) if name else None
    if table is None:
        trouble = f"its key table {name} is not one source or model" if name else "it names no key table"
    elif table.is_inlined:
        trouble = f"its key table {table.name} stores nothing"
    else:
        keyed = {column.key_of for column in holding(facts, table.id).columns.values() if column.key_of}
        about = {subject for column in holding(facts, model.node.id).columns.values() for subject in column.about}
        if keyed and (not about or keyed & about):
            return
        trouble = f"its key table {table.name} has no column to find the person by"
        fix = f"set `subject: {min(about, default='customer')}` on the column of {table.name} that holds their id"
    yield Problem(f"is erased by shredding, but {trouble}", fix, near=("key_table", "shred"), in_yaml=True)


def _has_limits(model: Model) -> bool:
    policy = model.policy
    return bool(policy.allowed_by_exposure or policy.allowed_by_region) and model.facts.has_personal_data


@rule("pii/not-allowed", default=FAIL, applies=_has_limits)
def personal_data_goes_where_it_is_allowed(model: Model) -> Iterator[Problem]:
    """An exposure or a region must receive only the classes of personal data that weir.yml allows it.

    `pii.allow` lists them. An exposure receives the columns that it registers in `reads`, or else all those of its
    parents. A region receives what an exposure or a model with that `export_region` does. A hash keeps its class.
    """
    from dbt_weir.analysis.inventory import spot, trace

    for receiver, allowed, columns in _deliveries(model):
        for personal in columns:
            classes = trace(model.facts, spot(personal.mark)).classes
            if barred := sorted(name for name in classes if fold(name) not in allowed):
                fix = "give it a class" if barred == [PERSONAL] else "allow the class under `pii.allow` in weir.yml"
                yield Problem(
                    f"goes to {receiver}, which may not receive {' or '.join(barred)} data",
                    f"keep the column from it, or {fix}",
                    personal.column,
                    via=personal.via,
                    subject=receiver,
                )
        if gap := model.risky_gap:
            message = f"may send personal data to {receiver} unseen: {gap.reason}"
            yield Problem(message, CLOSE_THE_GAP, unverified=True, cause=gap.cause, subject=receiver)


def _deliveries(model: Model) -> Iterator[tuple[str, tuple[str, ...], list["Personal"]]]:
    """Each receiver that has a limit, with the classes that it may have and the columns that it gets."""
    from dbt_weir.analysis.inventory import received

    policy, node = model.policy, model.node
    for exposure in (exposure for exposure in model.facts.project.exposures if node.id in exposure.parents):
        if (allowed := _limit(policy.allowed_by_exposure, exposure.name)) is not None:
            yield f"the exposure {exposure.name}", allowed, received(exposure, model)
        if exposure.region and (allowed := _regional_limit(model, exposure.region)) is not None:
            yield f"{exposure.region} through the exposure {exposure.name}", allowed, received(exposure, model)
    if node.privacy.export_region and (allowed := _regional_limit(model, node.privacy.export_region)) is not None:
        yield node.privacy.export_region, allowed, list(model.personal)


def _regional_limit(model: Model, region: str) -> tuple[str, ...] | None:
    """`*` leaves out the warehouse's own region, where the data is already."""
    limits = model.policy.allowed_by_region
    is_home = fold(region) == fold(model.policy.region or "")
    return None if is_home and fold(region) not in limits else _limit(limits, region)


def _limit(limits: Mapping[str, tuple[str, ...]], name: str) -> tuple[str, ...] | None:
    allowed = limits.get(fold(name), limits.get("*"))
    return None if allowed is None or "all" in allowed else allowed


def _has_retention(facts: Facts) -> bool:
    return facts.has_personal_data and any(node.privacy.retention for node in facts.project.nodes.values())


@rule("pii/outlives-retention", default=FAIL, applies=lambda model: model.facts.once(_has_retention))
def copies_do_not_outlive_their_source(model: Model) -> Iterator[Problem]:
    """A copy of personal data must not be kept longer than the table that it comes from.

    A longer `retention` fails. A copy that keeps old rows and has none is a warning: an incremental model, a snapshot,
    a delivered file, or a model with kept releases. A table that each run rebuilds has its parents' retention. The rule
    compares declarations; the generic test `weir_retention` finds the rows that are too old.
    """
    from dbt_weir.analysis.inventory import spot, trace

    node = model.node
    limited = [(limit, each) for each in model.personal if (limit := trace(model.facts, spot(each.mark)).limit)]
    seen: set[str] = set()
    for limit, personal in sorted(limited, key=lambda pair: pair[0]) if not node.is_inlined else ():
        # The shortest one decides, but one that cannot be read may be shorter still.
        if limit.node not in seen and (not seen or in_days(limit.text) is None):
            yield from _outliving(model, limit, personal)
        seen.add(limit.node)


def _outliving(model: Model, limit: "Limit", personal: "Personal") -> Iterator[Problem]:
    from dbt_weir.analysis.inventory import keeps_old_rows

    node, source = model.node, model.facts.model(limit.node).node.name
    most, holds = in_days(limit.text), f"holds personal data ({personal.column}) that {source} keeps for {limit.text}"

    def problem(message: str, fix: str, unverified: bool = False, is_broken: bool = False) -> Problem:
        severity, via = None if is_broken else WARN, personal.via
        return Problem(message, fix, None, unverified, severity, via, limit.node, source, ("retention",), in_yaml=True)

    fix = f"expire its rows as soon, say so with `retention: {limit.text}`, and test that with `weir_retention`"
    if most == float("inf"):
        return
    if node.privacy.retention is None:
        if keeps_old_rows(node):
            yield problem(f"{holds}, and has no retention of its own", fix)
    elif most is None or (days := in_days(node.privacy.retention)) is None:
        if fold(node.privacy.retention) != fold(limit.text):
            yield problem(
                f"{holds}, which cannot be compared with its own {node.privacy.retention}", _LENGTHS, unverified=True
            )
    elif days > most:
        kept = "forever" if days == float("inf") else f"for {node.privacy.retention}"
        yield problem(f"{holds}, and keeps it {kept}", fix, is_broken=True)
