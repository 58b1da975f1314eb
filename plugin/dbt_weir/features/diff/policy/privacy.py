"""Personal data that a change brings to a published model or to an exposure."""

from collections.abc import Collection, Iterator

from dbt_weir.analysis.personal import Personal
from dbt_weir.features.diff.change import CONDITIONAL, Change, Gap, What
from dbt_weir.features.diff.states.sides import Sides
from dbt_weir.project.model import Exposure, Node


def newly_exposed(sides: Sides, touched: Collection[str]) -> Iterator[Change | Gap]:
    """`touched` are the nodes whose values, columns or destinations may differ."""
    if not sides.new.has_personal_data:
        return
    old_exposures = {exposure.id: exposure for exposure in sides.base.project.exposures}
    for node in (node for key, node in sides.head.project.nodes.items() if key in touched):
        exposures = [exposure for exposure in sides.head.project.exposures if node.id in exposure.parents]
        if not (node.published or exposures):
            continue
        model = sides.new.model(node.id)
        pair = sides.pair_of(node.id)
        old = pair and pair.old
        if model.pii_gap and not (old and sides.old.model(old.id).pii_gap):
            fix = "run `weir audit --checks lineage pii`, which says what is missing"
            yield Gap(node.id, f"may expose personal data unseen: {model.pii_gap}", fix)
        already_personal = sides.old.model(old.id).personal if old and model.personal else ()
        old_names = {pair.new_name(each.column): each.column.lower() for each in already_personal if pair}
        for personal in model.personal:
            name = old_names.get(personal.column.lower())
            to_all = bool(node.published and not (name and old and old.published))
            gaining = []
            for exposure in exposures:
                former = old_exposures.get(exposure.id)
                if _reads(exposure, node, personal.column) and not (name and old and _reads(former, old, name)):
                    gaining.append(exposure)
            if to_all or gaining:
                yield _exposed(node, personal, to_all, gaining)


def _reads(exposure: Exposure | None, node: Node, column: str) -> bool:
    if exposure is None or node.id not in exposure.parents:
        return False
    roots = {name.lower().partition(".")[0] for name in exposure.reads.get(node.id, ())}
    return node.id not in exposure.reads or column.lower().partition(".")[0] in roots


def _exposed(node: Node, personal: Personal, to_all: bool, exposures: list[Exposure]) -> Change:
    places = ["its readers"] * to_all + [f"the exposure {exposure.name}" for exposure in exposures]
    message = f"newly exposes personal data ({personal.pii_class}) to {' and '.join(places)}"
    affected = tuple(exposure.id for exposure in exposures)
    return Change(node.id, What.PII_EXPOSED, CONDITIONAL, message, personal.column, affected=affected)
