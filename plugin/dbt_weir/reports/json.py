"""The JSON that commands print. A release may add fields, but must not change what one means."""

from collections.abc import Iterable
from typing import Any

import msgspec

from dbt_weir.checks.findings import Audit, Finding
from dbt_weir.project.model import Project
from dbt_weir.reports.staleness import audited_json

SCHEMA_VERSION = 1

Json = dict[str, Any]


def encode(fields: Json) -> bytes:
    return msgspec.json.encode({"schema_version": SCHEMA_VERSION, **fields}) + b"\n"


def audit_json(project: Project, audit: Audit) -> bytes:
    def models(node_ids: Iterable[str]) -> int:
        return sum(project.nodes[node_id].has_query for node_id in node_ids)

    return encode(
        {
            "decision": audit.decision,
            "audited": audited_json(project.files),
            "checks": dict(audit.checks),
            "models_checked": models(audit.checked),
            "package_models_skipped": models(audit.ungoverned),
            "findings_in_base": audit.known,
            "findings": [finding_json(finding) for finding in audit.findings],
        }
    )


def finding_json(finding: Finding) -> Json:
    waiver = finding.waiver
    return {
        "check": finding.check,
        "rule": finding.rule,
        "status": finding.status,
        "blocking": finding.blocking,
        "fingerprint": finding.fingerprint,
        "node": finding.node or None,
        "column": finding.column,
        "message": finding.message,
        "help": finding.help,
        "path": finding.path,
        "line": finding.line,
        "via": finding.via,
        "cause": finding.cause,
        "in_baseline": finding.accepted,
        "beyond_baseline": finding.beyond,
        "waiver": waiver and {"reason": waiver.reason, "owner": waiver.owner, "until": waiver.until},
    }
