"""A JSON Schema for weir.yml, made from the parser's own tables of keys."""

import json
from collections.abc import Callable, Iterable
from typing import Any

from dbt_weir.checks.audit import ALL_CHECKS
from dbt_weir.checks.rule import AuditRule, Rule
from dbt_weir.project import partitions, topics, values
from dbt_weir.project.model import Compatibility, Erasure, ExtraColumns, SignalScan
from dbt_weir.project.policy_keys import SEVERITY, TOP, Setting
from dbt_weir.reports.rules import describe

Schema = dict[str, Any]

_TEXT: Schema = {"type": "string"}
_TEXTS: Schema = {"type": ["string", "array"], "items": _TEXT}
_NUMBER_OR_TEXT: Schema = {"type": ["number", "string"]}
# A waiver may have keys of the user's own, such as `ticket`.
_WAIVER: Schema = {
    "properties": {"rule": _TEXT, "reason": _TEXT, "owner": {}, "until": {}, "column": _TEXT},
    "required": list(values.WAIVER_KEYS),
}
# What each reader takes. Any other reader's value is left to weir to judge.
_SHAPES: dict[Callable[[object], Any], Schema] = {
    **dict.fromkeys((values.price, values.reason, values.region, values.duration), _TEXT),
    **dict.fromkeys((values.subject, values.table_name), _TEXT),
    **dict.fromkeys((values.column_names, values.allowed_classes), _TEXTS),
    **dict.fromkeys((values.budget, values.share), _NUMBER_OR_TEXT),
    values.policy_version: {"enum": [1]},
    values.boolean: {"type": "boolean"},
    values.runs_per_day: {"type": "number", "exclusiveMinimum": 0},
    values.release_count: {"type": "integer", "minimum": 0},
    values.pii_class: {"type": ["boolean", "string", "array"], "items": _TEXT},
    values.retirement: {"type": ["boolean", "string"]},
    values.waiver: {"type": ["object", "array"], **_WAIVER, "items": {"type": "object", **_WAIVER}},
    values.erasure: {"enum": [*(each.value for each in Erasure), "pseudonymize"]},
    values.compatibility: {"enum": [each.value for each in Compatibility]},
    values.extra_columns: {"enum": [each.value for each in ExtraColumns]},
    values.signal_scan: {"enum": [each.value for each in SignalScan]},
    partitions.parse: {"type": ["string", "array", "object"]},
    topics.delivery: {"enum": [word.replace("_", "-") for word in topics.DELIVERIES]},
    topics.sink: {"enum": list(topics.SINKS)},
}


def policy_schema(rules: Iterable[Rule | AuditRule]) -> str:
    schema = _described(Setting("The policy of dbt-weir for one dbt project.", fields=TOP, may_be_empty=True))
    about = {check: f"Every rule of the {check} check." for check in ALL_CHECKS}
    about |= {rule.name: describe(rule)[0] for rule in rules if rule.check != "custom"}
    schema["properties"]["rules"] |= {
        "properties": {name: {"description": text, **_shape(SEVERITY)} for name, text in about.items()},
        "patternProperties": {"^custom/": _described(SEVERITY)},
        "additionalProperties": False,
    }
    # Draft 7 is the latest that every editor reads.
    return json.dumps({"$schema": "http://json-schema.org/draft-07/schema#", "title": "weir.yml", **schema}, indent=2)


def _described(setting: Setting) -> Schema:
    fix = setting.value.help if setting.value else ""
    return {"description": setting.about + (fix and f" {fix[0].upper()}{fix[1:]}."), **_shape(setting)}


def _shape(setting: Setting) -> Schema:
    if setting.value:
        return _SHAPES.get(setting.value.read, {})
    if not (setting.fields or setting.each):
        return {"enum": list(setting.choices)} if setting.choices else _TEXTS
    keys: Schema = {"additionalProperties": _described(setting.each) if setting.each else False}
    if setting.fields:
        keys["properties"] = {name: _described(field) for name, field in setting.fields.items()}
    if setting.required:
        keys["required"] = list(setting.required)
    if setting.choices:
        return {"anyOf": [{"enum": list(setting.choices)}, {"type": "object", **keys}]}
    empty = ["null"] if setting.may_be_empty else []
    if setting.repeats:
        return {"type": ["array", "object", *empty], "items": {"type": "object", **keys}, **keys}
    return {"type": ["object", *empty], **keys}
