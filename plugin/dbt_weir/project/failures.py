"""The tests that store their failing rows, and so make a copy of them."""

from collections import defaultdict
from collections.abc import Mapping

from dbt_weir.project import values
from dbt_weir.project.artifacts import Manifest, RawNode
from dbt_weir.project.model import StoredFailures
from dbt_weir.project.nodes import is_node

# What dbt's own tests store. Their SQL is known even where dbt has not compiled it, as in a build.
_SELECTED = {
    "not_null": "*",
    "unique": "{} as unique_field",
    "accepted_values": "{} as value_field",
    "relationships": "{} as from_field",
}


def stored_failures(manifest: Manifest) -> Mapping[str, list[StoredFailures]]:
    """By the node that is tested. A test of several counts for the last."""
    found: dict[str, list[StoredFailures]] = defaultdict(list)
    for key, test in manifest.nodes.items():
        if test.resource_type == "test" and _stores(test) and (parents := tuple(filter(is_node, test.needs))):
            copy = StoredFailures(key, test.name, parents, test.compiled_code, _selected(test))
            found[test.attached_node or parents[-1]].append(copy)
    return found


def _stores(test: RawNode) -> bool:
    kind = test.setting("store_failures_as")
    return (kind == "table" if kind else test.setting("store_failures") is True) and test.enabled


def _selected(test: RawNode) -> str | None:
    generic = test.test_metadata
    if generic is None or not generic.may_be_built_in or generic.name not in _SELECTED:
        return None
    column = values.scalar(test.column_name or (generic.kwargs or {}).get("column_name"))
    return _SELECTED[generic.name].format(column) if column else None
