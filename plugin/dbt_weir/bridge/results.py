"""Saves the result of each node in a dbt command, with the signature of the code that it ran."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from dbt_weir.bridge.artifacts import hash_inputs, manifest_dict, stamped, target_folder
from dbt_weir.bridge.compat import flag, get_invocation_id
from dbt_weir.bridge.evidence_collector import EvidenceCollector
from dbt_weir.project.artifacts import convert_manifest
from dbt_weir.project.dbt_project import usual_target_folder
from dbt_weir.project.definitions import Definitions
from dbt_weir.project.evidence import EVIDENCE_FILE, read_or_start, update_evidence
from dbt_weir.project.load import project_from
from dbt_weir.state.releases.records import GateStrategy, Outcome, Release, Verdict
from dbt_weir.state.results.dbt_results import OVERRIDDEN, ending_of, why_void
from dbt_weir.state.results.signatures import signatures
from dbt_weir.state.results.store import RESULTS_FILE, Ending, Result, Results, update_results


class Recorder:
    """Voids the earlier results of the selected nodes at once, so that a command that is killed leaves no pass."""

    def __init__(
        self, config: Any, manifest: Any, selected: Iterable[str], collector: EvidenceCollector | None
    ) -> None:
        self._config, self._folder = config, target_folder(config)
        self._started = datetime.now(timezone.utc)
        # Before dbt compiles the nodes, which changes them.
        if collector:
            inputs, present = collector.inputs, signatures(collector.converted, collector.project, collector.inputs)
        else:
            inputs, present = inputs_and_signatures(config, manifest)
        self._signatures = present
        if collector is None and config.args.write_json and not (self._folder / EVIDENCE_FILE).exists():
            update_evidence(self._folder, lambda evidence: stamped(evidence, config, manifest, inputs))
        unfinished = Result("", Ending.VOID, self._started, self._started, "its last run did not finish")
        self._save({key: replace(unfinished, code=present[key]) for key in selected if key in present})

    def finish(self, node_results: Iterable[Any], releases: Sequence[Release], overridden: bool) -> None:
        args, now = self._config.args, datetime.now(timezone.utc)
        flags = {name: flag(self._config, name) for name in ("empty", "sample", "defer", "favor_state")}
        void = why_void({**flags, "which": args.which})
        overrides = read_or_start(self._folder).overrides if overridden else ()
        let_through = {each.node for each in overrides if each.invocation_id == get_invocation_id()}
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


def inputs_and_signatures(config: Any, manifest: Any) -> tuple[dict[str, str], dict[str, str]]:
    """Return, by node, the hash of the vars that it reads and the signature of its code."""
    plain = manifest_dict(manifest)
    converted = convert_manifest(plain)
    inputs = hash_inputs(config, manifest, Definitions(converted))
    return inputs, signatures(converted, project_from(plain), inputs)


def _was_gated(release: Release) -> bool:
    tested = any(test.verdict in (Verdict.PASS, Verdict.WARN) for test in release.tests)
    return release.outcome is Outcome.PUBLISHED and release.way is not GateStrategy.NONE and tested
