"""Brings the baseline up to date with an audit."""

from pathlib import Path
from typing import cast

from dbt_weir.analysis.facts import Facts
from dbt_weir.checks.extent import extent_of
from dbt_weir.checks.findings import Audit
from dbt_weir.features.baseline.result import Update
from dbt_weir.project.baseline import BASELINE_NAME, Accepted, AcceptedStatus, baseline_text
from dbt_weir.state.edits.files import Edit, apply

# Where two branches change neighbouring lines, git then keeps the lines of both.
_MERGE_RULE = f"{BASELINE_NAME} merge=union\n".encode()


def update_baseline(facts: Facts, audit: Audit, *, accept: bool) -> Update:
    """Write the baseline. An entry is removed only where its rule reached a verdict, so a partial audit loses none."""
    baseline = facts.project.policy.baseline
    path = baseline.path or Path(BASELINE_NAME)
    entries = dict(baseline.entries)
    for entry in audit.stale:
        del entries[entry.key]
    taken = [finding for finding in audit.findings if accept and finding.acceptable]
    for finding in taken:
        status = cast(AcceptedStatus, finding.status.value)
        seen, before = extent_of(facts, finding), entries.get((finding.fingerprint, status))
        if seen and before and before.seen:
            # Another target may have shown a larger figure.
            seen = {name: max(level, before.seen.get(name, 0)) for name, level in seen.items()}
        entry = Accepted(finding.node, finding.rule, finding.column or "", status, finding.fingerprint, seen)
        entries[entry.key] = entry
    entries |= {entry.key: entry for entry in audit.measured}
    edits = []
    if entries != baseline.entries:
        text = baseline_text(entries.values())
        edits = [Edit(path, text, "written"), *_merge_rule(path.with_name(".gitattributes"))]
    apply(edits)
    settled = {each.fingerprint.lower() for each in audit.measured} | {each.fingerprint for each in taken}
    left = tuple(finding for finding in audit.findings if finding.blocking and finding.fingerprint not in settled)
    written = tuple(edit.path for edit in edits)
    return Update(path, written, len(taken), len(audit.stale), len(audit.measured), len(entries), left)


def _merge_rule(attributes: Path) -> list[Edit]:
    text = attributes.read_bytes() if attributes.is_file() else b""
    if BASELINE_NAME.encode() in text:
        return []
    return [Edit(attributes, text + (b"\n" if text and not text.endswith(b"\n") else b"") + _MERGE_RULE, "written")]
