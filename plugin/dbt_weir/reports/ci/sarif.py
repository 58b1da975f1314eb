"""SARIF 2.1.0."""

import re
from urllib.parse import quote

import msgspec

from dbt_weir import __version__
from dbt_weir.checks.audit import all_rules
from dbt_weir.reports.ci.sheet import Entry, Sheet
from dbt_weir.reports.json import Json
from dbt_weir.reports.rules import describe

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_LEVELS = ("note", "warning", "error")


def sarif(sheet: Sheet) -> bytes:
    names = sorted({each.finding.rule for each in sheet.entries})
    run = {
        "tool": {"driver": {"name": "weir", "version": __version__, "rules": list(map(_rule, names))}},
        # Without it, an upload would replace that of another command, or of another project in the repository.
        "automationDetails": {"id": f"weir/{sheet.project}/{sheet.command}/"},
        "results": [_result(each, names.index(each.finding.rule)) for each in sheet.entries],
        "properties": {"decision": sheet.decision, "checks": dict(sheet.checks)},
    }
    return msgspec.json.encode({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}) + b"\n"


def _rule(name: str) -> Json:
    rule = all_rules().get(name)
    summary, why = describe(rule) if rule else ("A change from the base must be compatible, or acknowledged.", [])
    short, full = _message(summary or name), _message(" ".join([summary or name, *why]))
    return {"id": name, "shortDescription": short, "fullDescription": full, "help": full}


def _result(entry: Entry, rule_index: int) -> Json:
    finding = entry.finding
    place = {"artifactLocation": {"uri": quote(entry.path), "uriBaseId": "%SRCROOT%"}}
    location: Json = {"physicalLocation": {**place, "region": {"startLine": finding.line or 1}}}
    if finding.node:
        location["logicalLocations"] = [{"fullyQualifiedName": finding.node}]
    excuse = entry.excuse
    return {
        "ruleId": finding.rule,
        "ruleIndex": rule_index,
        # SARIF's kinds for an open question allow no level, and viewers would show them as harmless.
        "level": _LEVELS[entry.level],
        "message": _message(entry.text),
        "locations": [location],
        "partialFingerprints": {"weir/v1": finding.fingerprint},
        "suppressions": [{"kind": "external", "status": "accepted", "justification": excuse}] if excuse else [],
        "properties": {"status": finding.status, "blocking": finding.blocking},
    }


def _message(text: str) -> Json:
    """Even plain text has placeholders in braces, and links as `[text](target)`."""
    unlinked = re.sub(r"[\\\[\]]", r"\\\g<0>", text) if "](" in text else text
    return {"text": unlinked.replace("{", "{{").replace("}", "}}")}
