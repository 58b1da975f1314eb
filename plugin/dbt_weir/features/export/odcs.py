"""A published model as a contract in the Open Data Contract Standard, v3."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import date

import yaml

from dbt_weir.analysis.facts import Model
from dbt_weir.checks.personal_names import looks_personal
from dbt_weir.features.export.fields import Field, fields_of
from dbt_weir.project.descriptions import Description
from dbt_weir.project.durations import in_days
from dbt_weir.project.model import Node
from dbt_weir.project.node_details import NodeTest
from dbt_weir.project.values import unquote
from dbt_weir.reports.json import Json
from dbt_weir.sql.type_names import read_type

API_VERSION = "v3.1.0"
# Each logical type, with a pattern for the types that it covers. The standard has none for the rest, such as bytes.
_LOGICAL_TYPES = {
    "integer": r"u?(?:tiny|small|medium|big)?int\d*$",
    "number": r"(?:big)?decimal|double|float",
    "string": r"text|uuid",
    "boolean": r"boolean",
    "date": r"date$",
    "timestamp": r"timestamp",
    "time": r"time",
    "array": r"array",
    "object": r"struct|map|json|variant|object|super",
}
# dbt's tests that the standard has a metric for, and the settings under which they mean what it does.
_METRICS = {"not_null": "nullValues", "unique": "duplicateValues", "accepted_values": "invalidValues"}
_DEFAULT_SETTINGS = {"where": None, "limit": None, "error_if": "!= 0", "warn_if": "!= 0", "fail_calc": "count(*)"}


def contract(model: Model, description: Description, tests: Sequence[NodeTest], deprecated: date | None) -> Json:
    node = model.node
    key = [unquote(name).lower() for name in node.grain or (node.incremental.unique_key if node.incremental else ())]
    fields = fields_of(model, description)
    # If any part of the key is an expression, the other parts are not a key by themselves.
    key = key if set(key) <= {field.name.lower() for field in fields} else []
    origins = {
        column.name.lower(): sorted({model.facts.project.nodes[origin.node].name for origin in column.origins})
        for column in model.lineage
    }
    quality = _quality([test for test in tests if test.id.startswith("test.")], fields, model)
    text = (description.description or "").strip()
    table = {
        "name": description.name,
        "physicalName": description.place[-1],
        "logicalType": "object",
        "physicalType": "view" if node.is_inlined else "table",
        "description": text,
        "properties": [_property(model, field, key, origins, quality) for field in fields],
        "quality": quality.get(None),
    }
    facts = {
        "relation": ".".join(description.place),
        "contractEnforced": node.contract_enforced,
        "personalDataTraced": model.pii_gap is None,
    }
    return _without_empty(
        {
            "apiVersion": API_VERSION,
            "kind": "DataContract",
            # All versions of a model share one id.
            "id": f"{node.package}.{description.name}",
            "name": description.name,
            "version": node.version or "1",
            "status": "retired" if node.retired else "deprecated" if deprecated else "active",
            "description": _without_empty({"purpose": text}),
            "tags": list(node.tags),
            "team": _without_empty({"name": node.owner}),
            "schema": [_without_empty(table)],
            "slaProperties": list(_service_levels(node, deprecated)),
            "customProperties": [{"property": name, "value": value} for name, value in facts.items()],
        }
    )


def as_yaml(contracts: Sequence[Json]) -> bytes:
    return yaml.safe_dump_all(contracts, sort_keys=False, allow_unicode=True, encoding="utf-8")


def _quality(tests: Sequence[NodeTest], fields: Sequence[Field], model: Model) -> dict[str | None, list[Json]]:
    """Turn tests into quality rules, by column in lower case. Those of a table or an expression are under None."""
    by_name = {field.name.lower(): field for field in fields}
    rules: dict[str | None, list[Json]] = {}
    for test in sorted(tests, key=lambda test: test.id):
        field = by_name.get((test.column or "").lower())
        severity = "warning" if str(test.settings.get("severity")).lower() == "warn" else "error"
        custom = {"type": "custom", "engine": "dbt", "implementation": test.kind}
        rule = {"name": test.kind, **((field and _metric(test, field, model)) or custom), "severity": severity}
        rules.setdefault(field.name.lower() if field else None, []).append(rule)
    return rules


def _metric(test: NodeTest, field: Field, model: Model) -> Json | None:
    if test.kind not in _METRICS or any(
        test.settings.get(name, usual) != usual for name, usual in _DEFAULT_SETTINGS.items()
    ):
        return None
    rule = {"type": "library", "metric": _METRICS[test.kind], "mustBe": 0}
    if test.kind != "accepted_values":
        return rule
    values = test.arguments.get("values")
    kind = read_type(field.type, model.engine.dialect)
    may_be_personal = field.pii or model.pii_gap or looks_personal(field.name, kind, model)
    # A manifest holds Jinja as it was written.
    is_listed = isinstance(values, list) and not may_be_personal and not re.search(r"\{[{%]", repr(values))
    return {**rule, "arguments": {"validValues": values}} if is_listed else None


def _service_levels(node: Node, deprecated: date | None) -> Iterator[Json]:
    days = in_days(node.privacy.retention or "")
    if days and math.isfinite(days):
        yield {"property": "retention", "value": math.ceil(days), "unit": "d"}
    if deprecated:
        yield {"property": "endOfSupport", "value": deprecated.isoformat()}


def _property(
    model: Model,
    field: Field,
    key: list[str],
    origins: Mapping[str, list[str]],
    quality: Mapping[str | None, list[Json]],
) -> Json:
    name = field.name.lower()
    partitions = [each.column.lower() for each in model.node.partition_by]
    kind = read_type(field.type, model.engine.dialect) or ""
    return _without_empty(
        {
            "name": field.name,
            "logicalType": next((logical for logical, start in _LOGICAL_TYPES.items() if re.match(start, kind)), None),
            "physicalType": field.type,
            "description": field.description,
            "required": field.not_null,
            "primaryKey": name in key,
            "primaryKeyPosition": name in key and key.index(name) + 1,
            "partitioned": name in partitions,
            "partitionKeyPosition": name in partitions and partitions.index(name) + 1,
            "classification": field.pii and "pii",
            "tags": [f"pii:{each}" for each in field.pii],
            "transformSourceObjects": origins.get(name),
            "quality": quality.get(name),
        }
    )


def _without_empty(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value}
