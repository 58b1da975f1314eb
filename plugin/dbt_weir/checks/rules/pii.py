"""Personal data: a published column that holds it must be tagged, and one that looks like it must say if it is."""

from collections.abc import Iterator
from itertools import compress

from dbt_weir.analysis.branches import unseen_branch_only_filters
from dbt_weir.analysis.facts import Facts, Model
from dbt_weir.analysis.lineage import STAR, behind_stars
from dbt_weir.analysis.personal import Personal
from dbt_weir.checks.common import CLOSE_THE_GAP, SAVE_BOTH_BRANCHES, compile_or, gap_reason
from dbt_weir.checks.personal_names import has_a_hint, is_answered, looks_personal
from dbt_weir.checks.rule import FAIL, WARN, Problem, rule, unverified
from dbt_weir.project.graph import reach
from dbt_weir.project.model import Kind, Node
from dbt_weir.project.values import PERSONAL
from dbt_weir.sql.values import Flow, Value


def _may_publish_personal_data(model: Model) -> bool:
    return model.node.has_query and bool(model.node.published) and model.facts.has_personal_data


@rule("pii/untagged", default=FAIL, applies=_may_publish_personal_data)
def published_personal_data_is_tagged(model: Model) -> Iterator[Problem]:
    """A published column that holds personal data must be tagged.

    Tags follow lineage, through renames, functions, unions and structs. A hash is still personal; a count, a NULL test,
    and a column that only filters or orders rows are not. Where a gap in lineage could hide personal data, the model is
    unverified.
    """
    yield from (_untagged(personal) for personal in model.personal if not personal.declared)
    if gap := model.risky_gap:
        fix = compile_or(model.facts.model(gap.cause), CLOSE_THE_GAP)
        yield unverified("may hold personal data", gap_reason(model, gap), fix, cause=gap.cause)
    elif _lacks_a_branch(model.node) and any(parent.personal for parent in model.parents):
        yield unverified("may hold personal data", "only one of its branches has been compiled", SAVE_BOTH_BRANCHES)


def _untagged(personal: Personal) -> Problem:
    tag = "true" if personal.pii_class == PERSONAL else personal.pii_class
    message = "holds personal data" + ("" if tag == "true" else f" ({tag})")
    fix = f"tag it `pii: {tag}`, drop it, or give a `declassify` reason"
    if personal.column == STAR:
        fix = "list the columns in place of `*`, and tag them"
    return Problem(message, fix, personal.column, via=personal.via, cause=personal.origin.node)


def _lacks_a_branch(node: Node) -> bool:
    """Whether a branch that dbt did not compile could select other columns than the one that it did."""
    is_missing = node.incremental is not None and None in (node.code.ordinary, node.code.full_refresh)
    return is_missing and "is_incremental" in node.raw_code and not unseen_branch_only_filters(node)


def _is_marked(node: Node) -> bool:
    """Whether the table as a whole says that it holds personal data."""
    said = (str(node.meta.get(key)).lower() for key in ("pii", "contains_pii", "is_pii"))
    tags = (tag.lower().partition(":")[0] for tag in node.tags)
    return any(word in ("true", "yes") for word in said) or any(tag in ("pii", "contains_pii") for tag in tags)


def _names_no_column(model: Model) -> bool:
    node = model.node
    if not _is_marked(node) or model.personal or any(column.not_pii or column.declassify for column in node.columns):
        return False
    # A folder's tag is on every model in it, so only the table where the data enters is reported.
    return not any(_is_marked(parent.node) or parent.personal for parent in model.parents)


def _feeding_published(facts: Facts) -> set[str]:
    nodes = facts.project.nodes
    return reach((key for key, node in nodes.items() if node.published and node.governed), lambda k: nodes[k].parents)


@rule("pii/unnamed-columns", default=FAIL, applies=_names_no_column, in_yaml=True)
def marked_table_names_its_columns(model: Model) -> Iterator[Problem]:
    """A table that is marked as holding personal data must say which columns hold it.

    weir follows columns, so `contains_pii: true` or the tag `pii` on a whole source or model protects nothing.
    The finding is unverified. It blocks approval if the table is published or feeds a published model.
    """
    fix = "set `pii: CLASS` in the meta of each personal column, or remove the table's mark if it has none"
    severity = FAIL if model.node.id in model.facts.once(_feeding_published) else WARN
    yield unverified("is marked as holding personal data", "none of its columns is tagged", fix, severity=severity)


def _suspects(model: Model) -> Iterator[str]:
    """Yield the columns that look personal, say nothing about it, and were not already reported upstream."""
    shape, linked = model.columns.shape, model.facts.linked_seed_or_source(model.node)
    # If a source reads a seed's table, the source is reported in place of the seed.
    in_source = model.facts.model(linked.id).columns.index if linked and model.node.kind is Kind.SEED else {}
    columns = zip(shape.names, shape.values, strict=True)
    for name, value in columns if model.policy.pii_names else compress(columns, map(has_a_hint, shape.names)):
        is_suspect = looks_personal(name, value.type, model) and name.lower() not in in_source
        if is_suspect and not is_answered(model, name) and _starts_here(value, model):
            yield name


@rule("pii/suspected", default=WARN, applies=lambda model: model.facts.has_personal_data or any(_suspects(model)))
def suspicious_columns_say_something(model: Model) -> Iterator[Problem]:
    """A column whose name looks personal must say whether it is.

    Tags protect only what is tagged. A column is reported once, at the first source, seed or model that is known to
    have it. `pii: false` says that it is not personal, and `pii.names` in weir.yml adds names to look for.
    """
    for name in _suspects(model):
        fix = "tag it `pii: true` or with its class, or say `pii: false`"
        yield Problem("looks personal by its name, and has no tag", fix, name, in_yaml=not model.node.has_query)


def _starts_here(value: Value, model: Model) -> bool:
    """Whether the column holds data, and no column that it comes from looks personal or has said whether it is."""
    if not (model.node.has_query or value.edges):
        return True
    pending = [edge for edge in value.edges if edge.flow <= Flow.DERIVED]
    if not pending:
        return model.node.python
    seen = set(pending)
    while pending:
        edge = pending.pop()
        parent = model.facts.model(behind_stars(edge, model.facts.graph)[0])
        if (upstream := parent.value_of(edge.column)) is None:
            continue
        if looks_personal(edge.column, upstream.type, parent) or is_answered(parent, edge.column):
            return False
        further = {inner for inner in upstream.edges if inner.flow <= Flow.DERIVED} - seen
        pending += further
        seen |= further
    return True
