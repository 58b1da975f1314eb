"""Saves the result of each node in a dbt command, with the signature of the code that it ran."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from dbt_weir.bridge.artifacts import LoadedManifest, stamped, target_folder
from dbt_weir.bridge.compat import flag
from dbt_weir.project.dbt_project import usual_target_folder
from dbt_weir.project.evidence import EVIDENCE_FILE, update_evidence
from dbt_weir.state.releases.records import GateStrategy, Outcome, Release, Verdict
from dbt_weir.state.results.dbt_results import OVERRIDDEN, ending_of, why_void
from dbt_weir.state.results.store import RESULTS_FILE, Ending, Result, Results, update_results


class Recorder:
    """Voids the earlier results of the selected nodes at once, so that a command that is killed leaves no pass."""

    def __init__(self, config: Any, manifest: Any, selected: Iterable[str], loaded: LoadedManifest | None) -> None:
        """`loaded` comes from a command that collects evidence, and so writes weir.json by itself."""
        self._config, self._folder = config, target_folder(config)
        self._started = datetime.now(timezone.utc)
        project = loaded or LoadedManifest(config, manifest)
        self._signatures = present = project.signatures()
        if loaded is None and config.args.write_json and not (self._folder / EVIDENCE_FILE).exists():
            update_evidence(self._folder, lambda evidence: stamped(evidence, config, manifest, project.inputs))
        unfinished = Result("", Ending.VOID, self._started, self._started, "its last run did not finish")
        self._save({key: replace(unfinished, code=present[key]) for key in selected if key in present})

    def finish(self, node_results: Iterable[Any], releases: Sequence[Release], let_through: Collection[str]) -> None:
        """`let_through` are the models that ran under WEIR_OVERRIDE, whose results prove nothing."""
        args, now = self._config.args, datetime.now(timezone.utc)
        flags = {name: flag(self._config, name) for name in ("empty", "sample", "defer", "favor_state")}
        void = why_void({**flags, "which": args.which})
        gated = {each.model for each in releases} - {each.model for each in releases if not _was_gated(each)}
        results = {}
        for result in node_results:
            if (key := result.node.unique_id) in self._signatures:
                note = OVERRIDDEN if key in let_through else void
                ending, note = (Ending.VOID, note) if note else ending_of(key, str(result.status))
                age = getattr(result, "age", None)
                results[key] = Result(self._signatures[key], ending, self._started, now, note, key in gated, age)
        self._save(results)

    def _save(self, results: Mapping[str, Result]) -> None:
        name = self._config.target_name
        update_results(
            self._folder,
            lambda saved: replace(saved, runs={**saved.runs, name: {**saved.runs.get(name, {}), **results}}),
        )


def is_recorded(config: Any) -> bool:
    """Under --no-write-json a run still changes the tables, so results that are already saved must follow."""
    return bool(config.args.write_json) or (target_folder(config) / RESULTS_FILE).exists()


def void_builds(config: Any, node_ids: Iterable[str], note: str) -> None:
    """Void the saved results of these nodes, because a command other than a build has changed their tables."""
    folder, name, keys = usual_target_folder(Path(config.project_root)), config.target_name, set(node_ids)

    def voided(saved: Results) -> Results:
        runs = saved.runs.get(name, {})
        void = {key: replace(runs[key], ending=Ending.VOID, note=note) for key in keys & runs.keys()}
        return replace(saved, runs={**saved.runs, name: {**runs, **void}}) if void else saved

    if (folder / RESULTS_FILE).exists():
        update_results(folder, voided)


def _was_gated(release: Release) -> bool:
    tested = any(test.verdict in (Verdict.PASS, Verdict.WARN) for test in release.tests)
    return release.outcome is Outcome.PUBLISHED and release.strategy is not GateStrategy.NONE and tested
