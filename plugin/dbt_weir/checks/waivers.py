"""Which waiver covers a problem, and which waivers cover none."""

from collections.abc import Collection, Iterable, Sequence
from datetime import date

from dbt_weir.checks.names import check_of
from dbt_weir.checks.rule import RULES, WaiverUse
from dbt_weir.project.model import Node
from dbt_weir.project.policy import Waiver


def covering(node: Node, rule: str, column: str | None, today: date) -> list[Waiver]:
    """The node's waivers that cover this problem. One holds through its last day, and on its column's fields."""
    return [
        waiver
        for waiver in node.waivers
        if waiver.rule in (rule, check_of(rule))
        and waiver.until >= today
        and (waiver.column is None or f"{column or ''}.".lower().startswith(f"{waiver.column.lower()}."))
    ]


def uses(
    checked: Sequence[Node], everyone: Iterable[Node], used: Collection[Waiver], settled: Collection[tuple[str, str]]
) -> tuple[WaiverUse, ...]:
    """Sum up each waiver of the checked nodes. `settled` holds each (node id, rule) that reached a verdict."""
    carriers: dict[Waiver, list[Node]] = {}
    for node in checked:
        for waiver in dict.fromkeys(node.waivers):
            carriers.setdefault(waiver, []).append(node)
    idle = {waiver for waiver in carriers if waiver not in used}
    if idle:
        # A folder's waiver may be needed by a model outside the selection, or by one that could not be analysed.
        for node in everyone:
            if node.governed:
                idle -= {waiver for waiver in node.waivers if not _was_tried(waiver, node, settled)}
    return tuple(WaiverUse(waiver, tuple(nodes), waiver in idle) for waiver, nodes in carriers.items())


def _was_tried(waiver: Waiver, node: Node, settled: Collection[tuple[str, str]]) -> bool:
    return all((node.id, rule.name) in settled for rule in RULES.values() if waiver.rule in (rule.name, rule.check))


def unjudged(node: Node) -> tuple[WaiverUse, ...]:
    """The node's waivers, where too little was seen to call any of them idle."""
    return tuple(WaiverUse(waiver, (node,), idle=False) for waiver in dict.fromkeys(node.waivers))
