"""The copies of personal data: each can be erased, goes only where it is allowed, and is not kept too long.

The analyses are imported inside the functions, so that a project with no personal data does not load them.
"""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from dbt_weir.analysis.facts import Facts, Model
from dbt_weir.analysis.personal import Personal
from dbt_weir.checks.common import CLOSE_THE_GAP, COMPILE, JINJA_COMMENT
from dbt_weir.checks.rule import FAIL, WARN, Problem, rule, unverified
from dbt_weir.project.durations import in_days
from dbt_weir.project.model import Erasure, Node
from dbt_weir.project.values import PERSONAL, fold

if TYPE_CHECKING:
    from dbt_weir.analysis.inventory import Retention, Trace
    from dbt_weir.analysis.subjects import SubjectData

_SUPPRESSED = r"""\bweir_(?:is_erased|pseudonymised)\s*\(\s*(?:subject\s*=\s*)?['"](\w+)['"]\s*,"""


def _trace(model: Model, personal: Personal) -> "Trace":
    from dbt_weir.analysis.inventory import mark_id, trace

    return trace(model.facts, mark_id(personal.mark))


def _subject_data(model: Model) -> "SubjectData":
    from dbt_weir.analysis.subjects import subject_data

    return subject_data(model.facts, model.node.id)


def _personal_parents(model: Model) -> list[Model]:
    """Return the parents whose personal data the model holds."""
    node_ids = {node_id for personal in model.personal for node_id, _ in _trace(model, personal).feeds}
    return [model.facts.model(node_id) for node_id in sorted(node_ids)]


def _subjects(facts: Facts) -> Sequence[str]:
    return facts.project.subjects


def _may_suppress(model: Model) -> bool:
    return "weir_" in model.node.raw_code and model.facts.has_subjects


@rule("pii/unknown-subject", default=FAIL, applies=_may_suppress)
def suppressed_subjects_are_declared(model: Model) -> Iterator[Problem]:
    """A model must suppress erased people under a subject that the project declares.

    `weir erase` records each id under its subject. Under another word, `weir_is_erased` and `weir_pseudonymised` find
    nobody, and the next delivery brings the people back.
    """
    known = model.facts.once(_subjects)
    name_one = f"name one of {', '.join(known)}, or " if known else ""
    for name in re.findall(_SUPPRESSED, JINJA_COMMENT.sub("", model.node.raw_code)):
        if name.lower() not in known:
            fix = f"{name_one}set `subject: {name}` on the column that has the id"
            yield Problem(f"suppresses the subject `{name}`, which no column declares", fix, subject=name, near=(name,))


@rule("pii/no-erasure", default=WARN, applies=lambda model: model.facts.has_personal_data, in_yaml=True)
def personal_data_has_a_strategy(model: Model) -> Iterator[Problem]:
    """A table with personal data should say how a person is erased from it.

    Downstream tables inherit `erasure`, so only the table where the data enters is reported. A project that declares
    no `subject` and no `erasure` at all gets a single finding, unless weir.yml names this rule under `rules`.

    Where a table's parents disagree, it inherits `pseudonymise`, which leaves no personal value and loses no row. So
    does one that inherits `shred` and reads the key table, since it may hold decrypted values.
    """
    fix = "set `erasure: delete`, `pseudonymise` or `shred` in its meta"
    if model.facts.has_subjects or "pii/no-erasure" in model.policy.severities:
        if _needs_a_strategy(model):
            yield Problem("holds personal data, and has no erasure strategy", fix)
    elif model.node.id == model.facts.once(_first_tagged):
        fix += ", and `subject: customer` on the column that identifies the person"
        yield Problem(
            "holds personal data, and no table of the project says how a person is erased", fix, advisory=True
        )


def _needs_a_strategy(model: Model) -> bool:
    if not model.personal or _subject_data(model).strategy or model.facts.is_covered_by_another_node(model.node):
        return False
    return not any(parent.node.governed for parent in _personal_parents(model))


def _first_tagged(facts: Facts) -> str | None:
    tagged = (node for node in facts.project.nodes.values() if node.governed and any(c.pii for c in node.columns))
    return next((node.id for node in tagged if not facts.is_read_by_a_source(node)), None)


def _declares_erasure(model: Model) -> bool:
    return model.facts.has_personal_data and model.facts.has_subjects


@rule("pii/no-subject-key", default=WARN, applies=_declares_erasure)
def stored_personal_data_has_a_key(model: Model) -> Iterator[Problem]:
    """A stored copy of personal data should have a column by which a person's rows are found.

    A key is a column with `subject` in its meta, or a copy of one. A hash of it is not. Snapshots, quarantine tables,
    delivered files and the failures that a test stores are copies too. Only the first copy with no key is reported.

    A key stays one when it is renamed, trimmed, cast to text or a whole number, or put in a union with the same
    subject's keys. dbt's `unique` test stores a value without its key, so give it `store_failures_as: view`. The flag
    `--store-failures` is not in the manifest, and is not seen.
    """
    from dbt_weir.analysis.inventory import failure_tables

    if not model.node.is_inlined and not model.facts.is_covered_by_another_node(model.node):
        yield from _missing_keys(model, test="")
    for copy in failure_tables(model):
        yield from _missing_keys(copy, test=copy.node.name)


def _missing_keys(copy: Model, test: str) -> Iterator[Problem]:
    """`test` names the test whose stored failures this copy is, and is empty for the node's own table."""
    subject_data, stores = _subject_data(copy), f"has the test {test}, which stores" if test else "stores"
    gap = subject_data.gap
    if gap and not (subject_data.has_personal_data or any(column.key_of for column in subject_data.columns.values())):
        if gap.risky:
            fix = COMPILE if test else "tag its personal columns, and set `subject` on its key"
            claim = f"may store personal data in the failures of {test}" if test else "may store personal data"
            yield unverified(claim, gap.reason, fix, cause=None if test else gap.cause, subject=test)
        return
    reported = _reported_upstream(copy)
    for subject, column in _subjects_with_no_key(copy).items():
        if subject not in reported:
            fix = f"keep the person's id in it, or set `subject: {subject or 'customer'}` on the column that holds it"
            yield Problem(
                f"{stores} personal data ({column}) with no key to find a {subject or 'person'} by",
                "select the person's id too, or set `store_failures_as: view`" if test else fix,
                unverified=gap is not None,
                subject=f"{test} {subject}",
                in_yaml=bool(test) or not copy.node.has_query,
            )


def _subjects_with_no_key(model: Model) -> dict[str, str]:
    """Map each such subject to the first personal column about it. A subject that is not known is ""."""
    subject_data = _subject_data(model)
    # Shredded values cannot be read once the encryption key is destroyed, so their rows need not be found.
    if subject_data.strategy is Erasure.SHRED:
        return {}
    missing: dict[str, str] = {}
    for column in (column for column in subject_data.columns.values() if column.personal):
        for subject in sorted(column.about) or [""]:
            if not subject_data.keys(subject):
                missing.setdefault(subject, column.name)
    return missing


def _reported_here_or_upstream(facts: Facts, node: Node) -> frozenset[str]:
    model = facts.model(node.id)
    missing = frozenset(_subjects_with_no_key(model))
    return missing if node.governed and not node.is_inlined else missing & _reported_upstream(model)


def _reported_upstream(model: Model) -> frozenset[str]:
    """Return the subjects whose missing key is already reported on an ancestor."""
    reported = model.facts.per_node(_reported_here_or_upstream)
    return frozenset(subject for parent in _personal_parents(model) for subject in reported(parent.node.id))


def _is_shredded(model: Model) -> bool:
    return model.node.privacy.erasure is Erasure.SHRED


@rule("pii/no-key-table", default=FAIL, applies=_is_shredded, near=("key_table", "shred"), in_yaml=True)
def shredding_has_a_key_table(model: Model) -> Iterator[Problem]:
    """A table that says `erasure: shred` must name a table in which a person's key can be found and destroyed.

    `key_table` is a source or model that stores one key for each person, with `subject` on the column of their id.
    """
    for fault, fix in _key_table_faults(model):
        yield Problem(f"is erased by shredding, but {fault}", fix)


def _key_table_faults(model: Model) -> Iterator[tuple[str, str]]:
    from dbt_weir.analysis.subjects import find_table

    name = model.node.privacy.key_table
    fix = "set `key_table` to the source or model that stores one key for each person"
    if not name:
        yield "it names no key table", fix
    elif (table := find_table(model.facts, name)) is None:
        yield f"its key table {name} is not one source or model", fix
    elif table.is_inlined:
        yield f"its key table {table.name} stores nothing", fix
    else:
        keyed = {
            column.key_of for column in _subject_data(model.facts.model(table.id)).columns.values() if column.key_of
        }
        about = {subject for column in _subject_data(model).columns.values() for subject in column.about}
        if not keyed or (about and keyed.isdisjoint(about)):
            fix = f"set `subject: {min(about, default='customer')}` on the column of {table.name} that holds their id"
            yield f"its key table {table.name} has no column to find the person by", fix


def _has_limits(model: Model) -> bool:
    policy = model.policy
    return bool(policy.allowed_by_exposure or policy.allowed_by_region) and model.facts.has_personal_data


@rule("pii/not-allowed", default=FAIL, applies=_has_limits)
def personal_data_goes_where_it_is_allowed(model: Model) -> Iterator[Problem]:
    """An exposure or a region must receive only the classes of personal data that weir.yml allows it.

    `pii.allow` lists them. An exposure receives the columns that it registers in `reads`, or else all those of its
    parents. A region receives what an exposure or a model with that `export_region` does. A hash keeps its class.
    """
    for receiver, allowed, columns in _receivers(model):
        for personal in columns:
            if refused := sorted(name for name in _trace(model, personal).classes if fold(name) not in allowed):
                yield _not_allowed(personal, receiver, refused)
        if gap := model.risky_gap:
            claim = f"may send personal data to {receiver}"
            yield unverified(claim, gap.reason, CLOSE_THE_GAP, cause=gap.cause, subject=receiver)


def _not_allowed(personal: Personal, receiver: str, classes: list[str]) -> Problem:
    message = f"goes to {receiver}, which may not receive {' or '.join(classes)} data"
    fix = "give it a class" if classes == [PERSONAL] else "allow the class under `pii.allow` in weir.yml"
    return Problem(message, f"keep the column from it, or {fix}", personal.column, via=personal.via, subject=receiver)


def _receivers(model: Model) -> Iterator[tuple[str, tuple[str, ...], Sequence[Personal]]]:
    """Yield each receiver that has a limit, the classes that it may have, and the columns that it gets.

    Baselines store a hash of the words for the receiver, so they must not change.
    """
    from dbt_weir.analysis.inventory import received

    for exposure in model.exposures:
        if (allowed := _limit(model.policy.allowed_by_exposure, exposure.name)) is not None:
            yield f"the exposure {exposure.name}", allowed, received(exposure, model)
        if exposure.region and (allowed := _regional_limit(model, exposure.region)) is not None:
            yield f"{exposure.region} through the exposure {exposure.name}", allowed, received(exposure, model)
    if (region := model.node.privacy.export_region) and (allowed := _regional_limit(model, region)) is not None:
        yield region, allowed, model.personal


def _regional_limit(model: Model, region: str) -> tuple[str, ...] | None:
    """The limit for `*` does not apply to the warehouse's own region, where the data already is."""
    limits = model.policy.allowed_by_region
    is_home = fold(region) == fold(model.policy.region or "")
    return None if is_home and fold(region) not in limits else _limit(limits, region)


def _limit(limits: Mapping[str, tuple[str, ...]], name: str) -> tuple[str, ...] | None:
    allowed = limits.get(fold(name), limits.get("*"))
    return None if allowed is None or "all" in allowed else allowed


def _has_retention(facts: Facts) -> bool:
    return facts.has_personal_data and any(node.privacy.retention for node in facts.project.nodes.values())


@rule("pii/outlives-retention", default=FAIL, applies=lambda model: model.facts.once(_has_retention), in_yaml=True)
def copies_do_not_outlive_their_source(model: Model) -> Iterator[Problem]:
    """A copy of personal data must not be kept longer than the table that it comes from.

    A longer `retention` fails. A copy that keeps old rows and has none is a warning: an incremental model, a snapshot,
    a delivered file, or a model with kept releases. A table that each run rebuilds has its parents' retention. The rule
    compares declarations; the generic test `weir_retention` finds the rows that are too old.
    """
    for limit, personal in () if model.node.is_inlined else _inherited_limits(model):
        source = model.facts.node(limit.node).name
        holds = f"holds personal data ({personal.column}) that {source} keeps for {limit.text}"
        if problem := _outlives(model.node, limit.text, holds):
            yield replace(problem, via=personal.via, cause=limit.node, subject=source, near=("retention",))


def _inherited_limits(model: Model) -> Iterator[tuple["Retention", Personal]]:
    """Yield the shortest upstream retention, and each one that cannot be read and so may be shorter still."""
    limits = [(limit, personal) for personal in model.personal if (limit := _trace(model, personal).limit)]
    seen: set[str] = set()
    for limit, personal in sorted(limits, key=lambda pair: pair[0]):
        if limit.node not in seen and (not seen or in_days(limit.text) is None):
            yield limit, personal
        seen.add(limit.node)


def _outlives(node: Node, limit: str, holds: str) -> Problem | None:
    from dbt_weir.analysis.inventory import keeps_old_rows

    own, most = node.privacy.retention, in_days(limit)
    fix = f"expire its rows as soon, say so with `retention: {limit}`, and test that with `weir_retention`"
    if most == math.inf or (own is not None and fold(own) == fold(limit)):
        return None
    if own is None:
        return (
            Problem(f"{holds}, and has no retention of its own", fix, severity=WARN) if keeps_old_rows(node) else None
        )
    if most is None or (days := in_days(own)) is None:
        fix = "write it as `400 days`, `18 months` or `forever`"
        return unverified(holds, f"that cannot be compared with its own {own}", fix, severity=WARN)
    kept = "forever" if days == math.inf else f"for {own}"
    return Problem(f"{holds}, and keeps it {kept}", fix) if days > most else None
