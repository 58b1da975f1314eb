"""The page's inventory of personal data, which is that of `weir pii`."""

from collections.abc import Sequence

import msgspec

from dbt_weir.analysis.facts import Facts
from dbt_weir.analysis.inventory import with_copies
from dbt_weir.features.pii.report import pii_json
from dbt_weir.reports.json import Json


def personal_data(facts: Facts, node_ids: Sequence[str]) -> Json:
    models = list(with_copies(map(facts.model, node_ids)))
    names = {model.node.id: model.node.name for model in models}
    inventory = msgspec.json.decode(pii_json(models))

    def named(rows: list[Json]) -> list[Json]:
        return [{**row, "name": names[row["node"]]} for row in rows]

    return {
        "tagged": facts.has_personal_data,
        "columns": named([*inventory["columns"], *inventory["stored_failures"]]),
        "gaps": named(inventory["gaps"]),
    }
