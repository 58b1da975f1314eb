"""Saves the result of a replay for `weir assess`."""

from datetime import datetime, timezone
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from dbt_weir.bridge.artifacts import LoadedManifest
from dbt_weir.features.replay.result import Replay
from dbt_weir.project.dbt_project import usual_target_folder
from dbt_weir.project.model import Project
from dbt_weir.state.results.signatures import replay_signature
from dbt_weir.state.results.store import ReplayResult, update_results


def save_replay(config: Any, manifest: Any, project: Project, replay: Replay, *, disordered: bool) -> None:
    if not replay.models:
        return
    present = LoadedManifest(config, manifest).signatures()
    now, name = datetime.now(timezone.utc), config.target_name
    results = {
        model.node.id: ReplayResult(
            replay_signature(project.nodes[model.node.id], present[model.node.id]),
            now,
            replay.deliveries,
            disordered,
            *(tuple(map(msgspec.to_builtins, problems)) for problems in (model.differences, model.changes)),
        )
        for model in replay.models
    }
    update_results(
        usual_target_folder(Path(config.project_root)),
        lambda saved: replace(saved, replays={**saved.replays, name: {**saved.replays.get(name, {}), **results}}),
    )
