"""Brings the baseline up to date with an audit."""

from pathlib import Path
from typing import cast

from dbt_weir.checks.findings import Audit, Finding
from dbt_weir.operations.edits import Edit, apply
from dbt_weir.project.baseline import BASELINE_NAME, Accepted, AcceptedStatus, Baseline, baseline_text
from dbt_weir.reports.baseline import Update

# Where two branches change neighbouring lines, git then keeps the lines of both.
_MERGE_RULE = f"{BASELINE_NAME} merge=union\n".encode()


def update_baseline(baseline: Baseline, audit: Audit, *, accept: bool) -> Update:
    """An entry goes only where its rule reached a verdict, so an audit that saw less than the last loses none."""
    path = baseline.path or Path(BASELINE_NAME)
    kept = set(baseline.entries.values()).difference(audit.stale)
    taken = [finding for finding in audit.findings if accept and finding.acceptable]
    added = set(map(_entry, taken)) - kept
    edits = []
    if added or audit.stale:
        edits = [Edit(path, baseline_text(kept | added), "written"), *_merge_rule(path.with_name(".gitattributes"))]
    apply(edits)
    left = tuple(finding for finding in audit.findings if finding.blocking and not (accept and finding.acceptable))
    return Update(path, tuple(edit.path for edit in edits), len(added), len(audit.stale), len(kept | added), left)


def _entry(finding: Finding) -> Accepted:
    status = cast(AcceptedStatus, finding.status.value)
    return Accepted(finding.node, finding.rule, finding.column or "", status, finding.fingerprint)


def _merge_rule(attributes: Path) -> list[Edit]:
    text = attributes.read_bytes() if attributes.is_file() else b""
    if BASELINE_NAME.encode() in text:
        return []
    return [Edit(attributes, text + (b"\n" if text and not text.endswith(b"\n") else b"") + _MERGE_RULE, "written")]
