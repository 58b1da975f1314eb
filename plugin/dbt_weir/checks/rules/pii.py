"""Personal data: a published column that holds it must be tagged, and one that looks like it must say if it is."""

from collections.abc import Iterator

from dbt_weir.analysis.branches import unseen_branch_only_filters
from dbt_weir.analysis.facts import Facts, Model
from dbt_weir.analysis.lineage import STAR
from dbt_weir.analysis.personal import Personal
from dbt_weir.checks.common import CLOSE_THE_GAP, SAVE_BOTH_BRANCHES, compile_or, gap_reason
from dbt_weir.checks.personal.suspects import SUSPECTED, reach_of, suspects
from dbt_weir.checks.personal.terms import GRAVEST
from dbt_weir.checks.rule import FAIL, WARN, Problem, rule, unverified
from dbt_weir.project.graph import reach
from dbt_weir.project.model import Node
from dbt_weir.project.values import PERSONAL

_MODELS_NAMED = 3


def _may_publish_personal_data(model: Model) -> bool:
    return model.node.has_query and bool(model.node.published) and model.facts.has_personal_data


@rule("pii/untagged", default=FAIL, applies=_may_publish_personal_data)
def published_personal_data_is_tagged(model: Model) -> Iterator[Problem]:
    """A published column that holds personal data must be tagged.

    Tags follow lineage, through renames, functions, unions and structs. A hash is still personal; a count, a NULL test,
    and a column that only filters or orders rows are not. Where a gap in lineage could hide personal data, the model is
    unverified.

    A column from a table or file outside the project may hold anything. Declare that table as a source, or give the
    column a `pii` tag or a `declassify` reason where it enters.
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
    said = {str(value).lower() for key, value in node.meta.items() if key in ("pii", "contains_pii", "is_pii")}
    tags = {tag.lower().partition(":")[0] for tag in node.tags}
    return bool(said & {"true", "yes"} or tags & {"pii", "contains_pii"})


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


@rule(SUSPECTED, default=WARN, applies=lambda model: model.facts.has_personal_data or any(suspects(model)))
def suspicious_columns_say_something(model: Model) -> Iterator[Problem]:
    """A column that looks personal must say whether it is.

    Tags protect only what is tagged. weir judges a column by its name and its table, its description or comment, other
    tools' tags and masks, and what `weir pii --scan` last found in it. A column is reported once, at the first source,
    seed or model that is known to have it. `pii: false` says that it is not personal.

    With `pii/suspected: fail` in weir.yml, every suspicion fails. `pii: fail` alone fails only on the plainest names,
    such as `email`, `last_name` and `ssn`, and on those that you list under `pii.names`.

    A key that codes a trait, such as `gender_id`, counts, and so do a supplier's email, phone and bank account. A flag
    such as `has_email` does not.
    """
    for column, (pii_class, evidence, _), is_listed in suspects(model):
        models, via = reach_of(model, column)
        kind, tag = ("", "true") if pii_class == PERSONAL else (f" ({pii_class})", pii_class)
        more = f" and {len(models) - _MODELS_NAMED:,} more" if len(models) > _MODELS_NAMED else ""
        reaches = f", and reaches {', '.join(models[:_MODELS_NAMED])}{more}" if models else ", and has no tag"
        yield Problem(
            f"looks personal{kind} by {evidence}{reaches}",
            f"tag it `pii: {tag}`, or say `pii: false`",
            column,
            via=via,
            in_yaml=not model.node.has_query,
            only_warns=not is_listed and SUSPECTED not in model.policy.severities,
            weight=2 * bool(models or model.node.published) + 2 * (pii_class in GRAVEST) + is_listed,
        )
