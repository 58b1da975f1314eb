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
# GitHub's limit. A rule's help may be longer.
_LONGEST_DESCRIPTION = 1000
_LEVELS = ("note", "warning", "error")


def sarif(sheet: Sheet) -> bytes:
    # GitHub ignores SARIF's suppressions, and would open an alert for each waived finding.
    entries = [each for each in sheet.entries if not each.waived_because]
    waived = [
        {"ruleId": each.finding.rule, "fingerprint": each.finding.fingerprint, "message": each.text}
        for each in sheet.entries
        if each.waived_because
    ]
    names = sorted({each.finding.rule for each in entries})
    run = {
        "tool": {"driver": {"name": "weir", "version": __version__, "rules": list(map(_rule, names))}},
        # Without it, an upload would replace that of another command, or of another project in the repository.
        "automationDetails": {"id": f"weir/{sheet.project}/{sheet.command}/"},
        "results": [_result(each, names.index(each.finding.rule)) for each in entries],
        "properties": {"decision": sheet.decision, "checks": dict(sheet.checks), "waived": waived},
    }
    return msgspec.json.encode({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}) + b"\n"


def _rule(name: str) -> Json:
    rule = all_rules().get(name)
    summary, why = describe(rule) if rule else ("A change from the base must be compatible, or acknowledged.", [])
    short, full = _message(summary or name), _message(" ".join([summary or name, *why]))
    fits = len(full["text"]) <= _LONGEST_DESCRIPTION
    return {"id": name, "shortDescription": short, "fullDescription": full if fits else short, "help": full}


def _result(entry: Entry, rule_index: int) -> Json:
    finding = entry.finding
    place = {"artifactLocation": {"uri": quote(entry.path), "uriBaseId": "%SRCROOT%"}}
    location: Json = {"physicalLocation": {**place, "region": {"startLine": finding.line or 1}}}
    if finding.node:
        location["logicalLocations"] = [{"fullyQualifiedName": finding.node}]
    return {
        "ruleId": finding.rule,
        "ruleIndex": rule_index,
        # An unverified finding is not given SARIF's kind `open`, which has no level and looks harmless in viewers.
        "level": _LEVELS[entry.level],
        "message": _message(entry.text),
        "locations": [location],
        "partialFingerprints": {"weir/v1": finding.fingerprint},
        "properties": {"status": finding.status, "blocking": finding.blocking},
    }


def _message(text: str) -> Json:
    """Even plain text has placeholders in braces, and links as `[text](target)`."""
    unlinked = re.sub(r"[\\\[\]]", r"\\\g<0>", text) if "](" in text else text
    return {"text": unlinked.replace("{", "{{").replace("}", "}}")}
