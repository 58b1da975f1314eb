"""A node's tests and its deprecation date. An audit needs neither, so they are read from the manifest on request."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import date
from typing import Any

from msgspec import Struct

from dbt_weir.project import values
from dbt_weir.project.artifacts import Manifest, RawNode
from dbt_weir.project.consumers import is_test


class NodeTest(Struct, frozen=True):
    """A data test or a unit test."""

    id: str
    name: str
    # The name of the generic test that it calls. For a singular test or a unit test, this is its own name.
    kind: str
    column: str | None
    arguments: Mapping[str, Any]
    settings: Mapping[str, Any]
    parents: tuple[str, ...]
    sql: str | None
    is_singular: bool = False


def tests_by_node(manifest: Manifest) -> dict[str, list[NodeTest]]:
    """Group the enabled tests by node. A singular test is listed under each node that it reads, or else under ""."""
    found = defaultdict(list)
    for key, raw in manifest.nodes.items():
        if is_test(raw):
            for node_id in ([raw.tested_node] if raw.test_metadata else raw.needs) or [""]:
                found[node_id or ""].append(_data_test(key, raw))
    for key, unit in (manifest.unit_tests or {}).items():
        test = NodeTest(key, unit.name, unit.name, None, {"fixtures": unit.checksum}, {}, unit.needs, None)
        for node_id in unit.needs[:1]:
            found[node_id].append(test)
    return dict(found)


def deprecation_date(raw: RawNode) -> date | None:
    try:
        return values.day(raw.deprecation_date) if raw.deprecation_date else None
    except ValueError:
        return None


def _data_test(key: str, raw: RawNode) -> NodeTest:
    generic = raw.test_metadata
    arguments = dict((generic and generic.kwargs) or {})
    arguments.pop("model", None)
    column = arguments.pop("column_name", None) or raw.column_name
    return NodeTest(
        id=key,
        name=raw.name,
        kind=".".join(filter(None, (generic.namespace, generic.name))) if generic else raw.name,
        column=values.unquote(column) if isinstance(column, str) else None,
        arguments=arguments,
        settings=raw.config or {},
        parents=raw.needs,
        sql=raw.compiled_code,
        is_singular=generic is None,
    )
