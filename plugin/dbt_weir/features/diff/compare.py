"""Runs every comparer over the two states. To compare something new, write a function and list it in a table here."""

from collections.abc import Callable, Iterable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from dbt_weir.features.diff.change import Change, Gap, What
from dbt_weir.features.diff.declarations import data_tests, events, lifecycle, metrics, settings
from dbt_weir.features.diff.directory import Directory
from dbt_weir.features.diff.policy import files, nodes, privacy, protections
from dbt_weir.features.diff.queries.columns import interface_of
from dbt_weir.features.diff.queries.compare import QueryComparer
from dbt_weir.features.diff.states.sides import Pair, Sides
from dbt_weir.features.diff.tracing import Tracer

# These compare a node that both states have.
_OF_DECLARATIONS: tuple[Callable[[Pair], Iterable[Change]], ...] = (
    settings.grain_changes,
    settings.storage_changes,
    settings.location_changes,
    settings.access_changes,
    settings.contract_changes,
    settings.config_changes,
    settings.hook_changes,
    lifecycle.stage_changes,
    events.taxonomy_changes,
    data_tests.test_changes,
)
# These do too, and also compare a new node with the one that it replaces.
_OF_POLICY: tuple[Callable[[Pair], Iterable[Change]], ...] = (
    nodes.budget_changes,
    nodes.waiver_changes,
    nodes.pii_tag_changes,
    nodes.selector_changes,
    nodes.demand_changes,
    nodes.erasure_changes,
    nodes.source_changes,
    protections.table_changes,
    protections.grant_changes,
    protections.column_tag_changes,
    protections.hook_changes,
)
# These compare the project as a whole.
_OF_PROJECT: tuple[Callable[[Sides], Iterable[Change]], ...] = (
    data_tests.project_test_changes,
    lifecycle.added_nodes,
    lifecycle.deleted_nodes,
    lifecycle.destination_changes,
    lifecycle.new_readers_of_retired,
    metrics.metric_changes,
    files.setting_changes,
    files.baseline_changes,
    files.custom_rule_changes,
    files.guard_changes,
    lifecycle.function_changes,
    settings.project_hook_changes,
    protections.project_hook_changes,
)
# These kinds of change can bring personal data to where it was not.
_MAY_EXPOSE = {What.COLUMN_ADDED, What.LOGIC, What.UNANALYSED, What.ADDED, What.VERSION, What.ACCESS, What.DESTINATION}


class Comparison(Struct, frozen=True):
    sides: Sides
    changes: tuple[Change, ...]
    gaps: tuple[Gap, ...]
    directory: Directory


def compare(sides: Sides) -> Comparison:
    # The SQL comes first, because every other comparer needs to know which columns were renamed or removed.
    queries = QueryComparer(sides)
    changes = list(queries.changes())
    changes += _node_changes(sides)
    changes += (change for comparer in _OF_PROJECT for change in comparer(sides))
    gaps, consumers = [*queries.gaps, *files.file_gaps(sides)], {}
    if changes:
        tracer = Tracer(sides, queries.lost_columns, changes)
        changes, consumers = list(map(tracer.traced, changes)), tracer.consumers()
        touched = {key for change in changes if change.what in _MAY_EXPOSE for key in (change.node, *change.affected)}
        for item in privacy.newly_exposed(sides, touched):
            if isinstance(item, Gap):
                gaps.append(item)
            else:
                changes.append(tracer.traced(item))
    changes += list(files.unused_acknowledgements(sides, changes))
    order = {key: index for index, key in enumerate(sides.head.project.nodes)}
    changes.sort(key=lambda change: order.get(change.node, len(order)))
    directory = Directory(sides.head.project.nodes, consumers, sides.base.project.nodes)
    return Comparison(sides, tuple(changes), tuple(gaps), directory)


def _node_changes(sides: Sides) -> Iterator[Change]:
    for pair in sides.pairs.values():
        yield from (change for comparer in _OF_DECLARATIONS for change in comparer(pair))
        yield from _policy_changes(pair)
    for pair in sides.new_versions.values():
        yield from (replace(change, follows=pair.old.id) for change in settings.grain_changes(pair))
    for key, node in sides.head.project.nodes.items():
        if key in sides.replacements:
            yield from _not_carried_over(sides.replacements[key])
        elif key not in sides.pairs:
            yield from nodes.exemptions(sides, node)


def _policy_changes(pair: Pair) -> list[Change]:
    found = [change for comparer in _OF_POLICY for change in comparer(pair)]
    # dbt's tag `pii` is both a column's tag and a mark of personal data, and is reported once.
    personal = {change.column for change in found if change.what is What.PII_TAG}
    return [each for each in found if each.loosens or each.what is not What.COLUMN_TAG or each.column not in personal]


def _not_carried_over(pair: Pair) -> Iterator[Change]:
    """Report the tags, tests and protections that a node drops by coming back under a new name or version."""
    sides, (old, new) = pair.sides, pair
    interface = interface_of(sides.new, new)
    names = (column.name.lower().partition(".")[0] for column in old.columns)
    removed = {name for name in names if interface.complete and pair.new_name(name) not in interface.fields}
    pair = Pair(sides, old, new, removed=removed)
    found = [*_policy_changes(pair), *(data_tests.test_changes(pair) if new.id in sides.new_versions else ())]
    return (change for change in found if change.loosens)
