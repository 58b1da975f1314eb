"""Converts dbt's results, from a running dbt or from run_results.json and sources.json."""

from collections.abc import Collection, Mapping
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from msgspec import Struct, field

from dbt_weir.project.artifacts import Artifact, Manifest, read_artifact
from dbt_weir.state.results.store import Ending, Result

# `compile` and `docs generate` also report a success for each node, and have run none.
RUNNING_COMMANDS = ("build", "run", "seed", "snapshot", "test", "clone", "freshness")
OVERRIDDEN = "ran under WEIR_OVERRIDE"
_ENDINGS = {"success": Ending.PASSED, "pass": Ending.PASSED, "warn": Ending.WARNED, "fail": Ending.FAILED}


class _Row(Struct):
    unique_id: str
    status: str
    max_loaded_at_time_ago_in_s: float | None = None


class _Results(Artifact):
    results: list[_Row]
    args: dict[str, Any] = field(default_factory=dict)


def ending_of(unique_id: str, status: str) -> tuple[Ending, str]:
    """Convert one of dbt's statuses. If the result proves nothing, also return the reason."""
    if status in _ENDINGS:
        return _ENDINGS[status], ""
    if status not in ("error", "runtime error", "partial success"):
        return Ending.VOID, "skipped by dbt"
    # To a freshness check, an error is a source that is too old.
    if status == "runtime error" or unique_id.startswith(("test.", "unit_test.")):
        return Ending.VOID, "stopped by an error"
    return Ending.FAILED, ""


def why_void(flags: Mapping[str, Any]) -> str:
    """Return why a command's results prove nothing about the project's own tables, or "" if they do."""
    if flags.get("which") == "clone":
        return "cloned, not built"
    if flags.get("empty") or flags.get("sample"):
        return "ran under --empty or --sample"
    return "ran under --favor-state" if flags.get("defer") and flags.get("favor_state") else ""


def from_artifact(
    path: Path, kind: str, manifest: Manifest, signatures: Mapping[str, str], overridden: Collection[str]
) -> dict[str, Result] | None:
    """Read a file's results, or return None if another command wrote the manifest: only that ties them to code."""
    artifact = read_artifact(path, _Results, kind)
    invocation = manifest.metadata.invocation_id
    if not invocation or artifact.metadata.invocation_id != invocation:
        return None
    if kind == "run-results" and artifact.args.get("which") not in RUNNING_COMMANDS:
        return {}
    try:
        at = datetime.fromisoformat((artifact.metadata.generated_at or "")[:19]).replace(tzinfo=timezone.utc)
    except ValueError:
        return None
    found = {}
    for row in (row for row in artifact.results if row.unique_id in signatures):
        void = OVERRIDDEN if row.unique_id in overridden else why_void(artifact.args)
        ending, note = (Ending.VOID, void) if void else ending_of(row.unique_id, row.status)
        age = row.max_loaded_at_time_ago_in_s
        found[row.unique_id] = Result(signatures[row.unique_id], ending, at, at, note, age=age)
    return found
