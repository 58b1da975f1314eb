"""Personal data: a published column that holds it says so, and one that looks like it is asked about."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import compress

from dbt_weir.analysis.branches import unseen_branch_only_filters
from dbt_weir.analysis.facts import Facts, Model
from dbt_weir.analysis.lineage import STAR, behind_stars
from dbt_weir.analysis.node_columns import Blind
from dbt_weir.checks.rule import CLOSE_THE_GAP, FAIL, SAVE_BOTH_BRANCHES, WARN, Problem, rule
from dbt_weir.project.graph import reach
from dbt_weir.project.model import Kind, Node
from dbt_weir.project.values import PERSONAL
from dbt_weir.sql import types
from dbt_weir.sql.values import Flow, Value

# Matched against the end of a name, since `email_sent_at` and `phone_type` hold no address or number.
_NAMES = re.compile(
    r"""(?:^|_)(?:
        e_?mail(?:_?address)? | (?:tele)?phone(?:_?(?:number|no))? | mobile_(?:number|no)
      | (?:first|last|given|family|middle|maiden)_?name | surname
      | (?P<born> date_of_birth | birth_?date | birthday | dob )
      | street(?:_address)? | (?:home|postal|mailing)_address | address_?(?:line_?)?[12] | ip(?:_?address)?
      | ssn | social_security_number | national_(?:id|insurance_number) | passport_(?:number|no)
      | drivers?_licen[cs]e(?:_number)? | iban | (?:credit_)?card_number
    )$ | ^(?:(?:customer|user|employee|person|contact|patient)_)?full_?name$""",
    re.VERBOSE,
)
# Each of those names has one of these in it. Few columns do, which spares the rest the pattern.
_HINTS = re.compile("mail|phone|mobile|name|birth|dob|street|address|ip|ssn|social|national|passport|licen|iban|card")
# `has_email` and `is_verified_phone` are facts about the thing, not the thing.
_ABOUT = {
    "is",
    "has",
    "have",
    "no",
    "num",
    "count",
    "total",
    "accepts",
    "verified",
    "valid",
    "send",
    "by",
    "via",
    "per",
}
_NEVER_PERSONAL = ("boolean", "double", "float")


def _is_published_with_tags_about(model: Model) -> bool:
    return model.node.has_query and bool(model.node.published) and model.facts.has_personal_data


@rule("pii/untagged", default=FAIL, applies=_is_published_with_tags_about)
def published_personal_data_is_tagged(model: Model) -> Iterator[Problem]:
    """A published column that holds personal data must be tagged.

    Tags follow lineage, through renames, functions, unions and structs. A hash is still personal; a count, a NULL test,
    and a column that only filters or orders rows are not. Where a gap in lineage could hide personal data, the model is
    unverified.
    """
    node = model.node
    for personal in model.personal:
        if not personal.declared:
            tag = "true" if personal.pii_class == PERSONAL else personal.pii_class
            fix = f"tag it `pii: {tag}`, drop it, or give a `declassify` reason"
            yield Problem(
                "holds personal data" + ("" if tag == "true" else f" ({tag})"),
                "name the columns that this star brings, and tag them" if personal.column == STAR else fix,
                personal.column,
                via=personal.via,
                cause=personal.origin.node,
            )
    if gap := model.risky_gap:
        cause = model.facts.model(gap.cause).node
        where = f"in {cause.name}, " if cause.id != node.id else ""
        fix = CLOSE_THE_GAP
        if model.facts.model(gap.cause).reading.blind is Blind.NOT_COMPILED:
            fix = "run `dbt compile`"
        yield Problem(f"may hold personal data: {where}{gap.reason}", fix, unverified=True, cause=gap.cause)
    elif _hides_a_branch(model) and any(parent.personal for parent in model.parents):
        yield Problem("may hold personal data: only one of its branches is shown", SAVE_BOTH_BRANCHES, unverified=True)


def _hides_a_branch(model: Model) -> bool:
    node = model.node
    hidden = node.incremental is not None and None in (node.code.ordinary, node.code.full_refresh)
    return hidden and "is_incremental" in node.raw_code and not unseen_branch_only_filters(node)


def _is_marked(node: Node) -> bool:
    """Whether the table as a whole says that it holds personal data."""
    said = (str(node.meta.get(key)).lower() for key in ("pii", "contains_pii", "is_pii"))
    tags = (tag.lower().partition(":")[0] for tag in node.tags)
    return any(word in ("true", "yes") for word in said) or any(tag in ("pii", "contains_pii") for tag in tags)


def _names_no_column(model: Model) -> bool:
    node = model.node
    if not _is_marked(node) or model.personal or any(column.not_pii or column.declassify for column in node.columns):
        return False
    # A folder's tag is on every model in it, so the question is asked only where the data enters.
    return not any(_is_marked(parent.node) or parent.personal for parent in model.parents)


def _feeding_published(facts: Facts) -> set[str]:
    nodes = facts.project.nodes
    return reach((key for key, node in nodes.items() if node.published and node.governed), lambda k: nodes[k].parents)


@rule("pii/unnamed-columns", default=FAIL, applies=_names_no_column)
def marked_table_names_its_columns(model: Model) -> Iterator[Problem]:
    """A table that is marked as holding personal data must say which columns hold it.

    weir follows columns, so `contains_pii: true` or the tag `pii` on a whole source or model protects nothing.
    The finding is unverified. It blocks approval if the table is published or feeds a published model.
    """
    yield Problem(
        "is marked as holding personal data, and none of its columns is tagged, so that data cannot be followed",
        "set `pii: CLASS` in the meta of each personal column, or remove the table's mark if it has none",
        unverified=True,
        severity=None if model.node.id in model.facts.once(_feeding_published) else WARN,
        in_yaml=True,
    )


def _has_suspects_or_tags(model: Model) -> bool:
    return model.facts.has_personal_data or next(suspicious_columns_say_something(model), None) is not None


@rule("pii/suspected", default=WARN, applies=_has_suspects_or_tags)
def suspicious_columns_say_something(model: Model) -> Iterator[Problem]:
    """A column whose name looks personal must say whether it is.

    Tags protect only what is tagged. The question is asked once, at the first source, seed or model that is known to
    have the column. `pii: false` answers it, and `pii.names` in weir.yml adds names to look for.
    """
    shape = model.reading.shape
    twin = model.facts.twin(model.node)
    # The source that reads a seed is asked in its place.
    asked = model.facts.model(twin.id).reading.index if twin and model.node.kind is Kind.SEED else {}
    columns = zip(shape.names, shape.values, strict=True)
    for name, value in columns if model.policy.pii_names else compress(columns, map(_has_a_hint, shape.names)):
        if not looks_personal(name, value.type, model) or name.lower() in asked:
            continue
        if not _is_answered(model, name) and _starts_here(value, model):
            fix = "tag it `pii: true` or with its class, or say `pii: false`"
            yield Problem("looks personal by its name, and has no tag", fix, name, in_yaml=not model.node.has_query)


def is_unanswered_suspect(model: Model, name: str) -> bool:
    return looks_personal(name, None, model) and not _is_answered(model, name)


def looks_personal(name: str, kind: str | None, model: Model) -> bool:
    if not model.policy.pii_names and not _has_a_hint(name):
        return False
    is_personal, may_be_a_date = _by_name(name, model.policy.pii_names)
    return is_personal and kind not in _NEVER_PERSONAL and (may_be_a_date or not types.is_temporal(kind))


@cache
def _has_a_hint(name: str) -> bool:
    return bool(_HINTS.search(name.lower()))


@cache
def _by_name(name: str, more: tuple[str, ...]) -> tuple[bool, bool]:
    words = words_of(name)
    if any(f"_{words}".endswith(f"_{words_of(other)}") for other in more):
        return True, True
    match = _NAMES.search(words)
    return bool(match) and _ABOUT.isdisjoint(words[: match.start() if match else 0].split("_")), bool(
        match and match["born"]
    )


def words_of(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|\W+", "_", name).lower()


def _is_answered(model: Model, name: str) -> bool:
    key = name.lower()
    return key in model.facts.marks.of(model.node.id) or any(
        (column.not_pii or column.declassify) and column.name.lower() == key for column in model.node.columns
    )


def _starts_here(value: Value, model: Model) -> bool:
    """Whether it holds data, and no column on the way to it has been asked about already."""
    if not (model.node.has_query or value.edges):
        return True
    facts = model.facts
    pending = [edge for edge in value.edges if edge.flow <= Flow.DERIVED]
    if not pending:
        return model.node.python
    seen = set(pending)
    while pending:
        edge = pending.pop()
        parent = facts.model(behind_stars(edge, facts.graph)[0])
        index = parent.reading.index.get(edge.column.lower())
        if index is None:
            continue
        above = parent.reading.shape.values[index]
        if looks_personal(edge.column, above.type, parent) or _is_answered(parent, edge.column):
            return False
        further = {inner for inner in above.edges if inner.flow <= Flow.DERIVED} - seen
        pending += further
        seen |= further
    return True
