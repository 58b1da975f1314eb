"""Before a build starts, finishes what a killed one left, and drops the copies that are no longer wanted."""

from collections.abc import Sequence
from functools import cache, partial

from dbt_weir.bridge.evidence_collector import EvidenceCollector
from dbt_weir.bridge.messages import say
from dbt_weir.bridge.run_connections import ThreadConnection, committed
from dbt_weir.errors import InputError
from dbt_weir.features.gate.in_dbt.strategies import has_transactions
from dbt_weir.features.gate.leftovers import refill, unwanted_releases
from dbt_weir.features.gate.undo import copy_name, places_for_copy
from dbt_weir.project.model import Node
from dbt_weir.reports.terminal import safe
from dbt_weir.state.store import Store
from dbt_weir.warehouses.connection import QueryError


def clear_away(survey: EvidenceCollector, selected: Sequence[Node]) -> None:
    """Models that are not selected are left alone, since another process may be building them."""
    adapter = survey.adapter

    @cache
    def tables(store: Store) -> set[str]:
        try:
            return committed(adapter, store.tables)
        except QueryError:
            # Then releases are not recorded there either, which the log says.
            return set()

    def clear(node: Node, place: Store, names: Sequence[str], connection: ThreadConnection) -> None:
        may_be_emptied = copy_name(node) in names and not has_transactions(adapter)
        if may_be_emptied and refill(connection, node, adapter.type(), place):
            model = survey.manifest.nodes[node.id]
            adapter.cache_added(adapter.Relation.create_from(survey.config, model, type="table"))
            say(safe(f"{node.name} was left empty by an earlier run, and has its previous rows again"))
        for name in names:
            connection.execute(f"drop table {place.relation(name)}")

    for node in selected:
        for place in places_for_copy(node, adapter.type()):
            if names := [*tables(place).intersection([copy_name(node)]), *unwanted_releases(node, tables(place))]:
                try:
                    committed(adapter, partial(clear, node, place, names))
                except (QueryError, InputError) as error:
                    say(safe(f"the old copies of {node.name} in {place.schema} were not cleared away: {error}"))
