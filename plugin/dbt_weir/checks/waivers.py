"""Which waivers cover a problem, and which waivers cover none."""

from collections.abc import Collection, Iterable, Sequence
from datetime import date

from dbt_weir.checks.names import check_of
from dbt_weir.checks.rule import RULES, WaiverUse
from dbt_weir.project.model import Node
from dbt_weir.project.policy import Waiver

# Each (node id, rule name) for which the rule ran and nothing in its check was unverified.
Decided = Collection[tuple[str, str]]


def covering(node: Node, rule: str, column: str | None, today: date) -> list[Waiver]:
    """A waiver still counts on its last day. A waiver for a struct column also covers that column's fields."""
    return [
        waiver
        for waiver in node.waivers
        if waiver.rule in (rule, check_of(rule))
        and waiver.until >= today
        and (waiver.column is None or f"{column or ''}.".lower().startswith(f"{waiver.column.lower()}."))
    ]


def uses(
    checked: Sequence[Node], all_nodes: Iterable[Node], used: Collection[Waiver], decided: Decided
) -> tuple[WaiverUse, ...]:
    nodes_by_waiver: dict[Waiver, list[Node]] = {}
    for node in checked:
        for waiver in dict.fromkeys(node.waivers):
            nodes_by_waiver.setdefault(waiver, []).append(node)
    unused = {waiver for waiver in nodes_by_waiver if waiver not in used}
    # A folder's waiver may be needed by a model outside the selection, or by one that could not be analysed.
    for node in all_nodes:
        if unused and node.governed:
            unused -= {waiver for waiver in node.waivers if not _was_decided(waiver, node, decided)}
    return tuple(WaiverUse(waiver, tuple(nodes), waiver in unused) for waiver, nodes in nodes_by_waiver.items())


def _was_decided(waiver: Waiver, node: Node, decided: Decided) -> bool:
    return all((node.id, rule.name) in decided for rule in RULES.values() if waiver.rule in (rule.name, rule.check))
