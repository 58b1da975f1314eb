"""A published model as a contract in the Open Data Contract Standard, v3."""

import re
from collections.abc import Sequence

import yaml

from dbt_weir.analysis.facts import Model
from dbt_weir.project.descriptions import Description
from dbt_weir.project.values import unquote
from dbt_weir.reports.catalogs.fields import Field, fields_of
from dbt_weir.reports.json import Json
from dbt_weir.sql.type_names import read_type

API_VERSION = "v3.1.0"
# By the start of a type's canonical name. The standard has no logical type for the rest, such as bytes.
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


def contract(model: Model, description: Description, deprecated: bool) -> Json:
    node = model.node
    key = [unquote(name).lower() for name in node.grain or (node.incremental.unique_key if node.incremental else ())]
    fields = fields_of(model, description)
    # A key may be an expression, and a part of a key is no key.
    key = key if set(key) <= {field.name.lower() for field in fields} else []
    origins = {
        column.name.lower(): sorted({model.facts.project.nodes[origin.node].name for origin in column.origins})
        for column in model.lineage
    }
    text = (description.description or "").strip()
    table = {
        "name": description.name,
        "physicalName": description.place[-1],
        "logicalType": "object",
        "physicalType": "view" if node.is_inlined else "table",
        "description": text,
        "properties": [_property(model, field, key, origins.get(field.name.lower(), [])) for field in fields],
    }
    facts = {
        "relation": ".".join(description.place),
        "contractEnforced": node.contract_enforced,
        "personalDataTraced": model.pii_gap is None,
    }
    return _stated(
        {
            "apiVersion": API_VERSION,
            "kind": "DataContract",
            # Its versions are one contract, as they are one model.
            "id": f"{node.package}.{description.name}",
            "name": description.name,
            "version": node.version or "1",
            "status": "retired" if node.retired else "deprecated" if deprecated else "active",
            "description": _stated({"purpose": text}),
            "tags": list(node.tags),
            "team": _stated({"name": node.owner}),
            "schema": [_stated(table)],
            "customProperties": [{"property": name, "value": value} for name, value in facts.items()],
        }
    )


def as_yaml(contracts: Sequence[Json]) -> bytes:
    return yaml.safe_dump_all(contracts, sort_keys=False, allow_unicode=True, encoding="utf-8")


def _property(model: Model, field: Field, key: list[str], origins: list[str]) -> Json:
    name = field.name.lower()
    partitions = [each.column.lower() for each in model.node.partition_by]
    kind = read_type(field.type, model.warehouse.dialect) or ""
    return _stated(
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
            "transformSourceObjects": origins,
        }
    )


def _stated(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value}
