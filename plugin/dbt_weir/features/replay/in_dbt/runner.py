"""Runs the project for a replay, on a manifest in which everything has been moved into the scratch area."""

import copy
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timezone
from typing import Any

from dbt_weir.bridge.branches import is_batched
from dbt_weir.bridge.compat import BatchResults, DbtRuntimeError, MicrobatchBuilder
from dbt_weir.bridge.hooks import changes_own_rows, with_macros
from dbt_weir.bridge.mode import BuildMode, RunKind
from dbt_weir.bridge.runner import Runner, fresh_copy
from dbt_weir.errors import InputError
from dbt_weir.features.replay.in_dbt.redirect import move, redirected, relation_of, settings_of
from dbt_weir.features.replay.runner import Hook, Period, Round, Source
from dbt_weir.features.replay.scratch import Area, Scratch
from dbt_weir.project.model import Code
from dbt_weir.warehouses.connection import NodeResult
from dbt_weir.warehouses.quoting import quoted

_REBUILT = "__weir_rebuilt"
# Each is said outright, since the environment or the project's flags may say otherwise.
_FLAGS = ("--no-defer", "--no-fail-fast", "--no-empty", "--cache-selected-only")
_GUARD = re.compile(r"\s*\{\{\s*weir_guard\(\)\s*\}\}\s*")


class DbtRehearsal:
    """The Rehearsal port."""

    def __init__(self, runner: Runner, scratch: Scratch) -> None:
        self._runner, self._scratch = runner, scratch
        self._original = runner.manifest
        self._moved = redirected(runner, scratch)
        self._sql: dict[str, str] = {}

    def source(self, node_id: str) -> Source:
        source = self._original.sources[node_id]
        if "plugin" in settings_of(source):
            name = f"{source.source_name}.{source.name}"
            cause = "is loaded by a plugin, which would write outside the scratch area, so nothing was run"
            raise InputError(name, cause, f"replay the rest with `--exclude source:{name}+`")
        moved = self._moved.sources[node_id]
        self._scratch.session.execute(f"create schema if not exists {quoted(moved.database, moved.schema)}")
        original = relation_of(self._runner, source)
        seeds = (node for node in self._original.nodes.values() if node.resource_type == "seed")
        seed = next((seed.unique_id for seed in seeds if seed.relation_name.lower() == original.lower()), None)
        return Source(node_id, original, source.loaded_at_field or None, seed)

    def hooks(self, node_ids: Collection[str]) -> Sequence[Hook]:
        return [hook for node in self._original.nodes.values() for hook in self._hooks(node, node_ids)]

    def _hooks(self, node: Any, node_ids: Collection[str]) -> Iterator[Hook]:
        if node.resource_type == "operation" and not _GUARD.fullmatch(node.raw_code):
            yield Hook(None, "on-run-end" if "on-run-end" in node.tags else "on-run-start", node.raw_code)
        elif node.unique_id in node_ids:
            for kind, hooks in (("pre-hook", node.config.pre_hook), ("post-hook", node.config.post_hook)):
                yield from (Hook(node.unique_id, kind, hook.sql, self._changes_rows(hook.sql)) for hook in hooks)

    def _changes_rows(self, hook: str) -> bool:
        return changes_own_rows(with_macros(self._original, hook))

    def relation(self, node_id: str, area: Area) -> str:
        if area is Area.DELIVERED:
            return str(self._moved.sources[node_id].relation_name)
        return str((self._twin(node_id) if area is Area.REBUILT else self._moved.nodes[node_id]).relation_name)

    def batch_count(self, node_id: str, until: datetime) -> int:
        node = self._moved.nodes[node_id]
        return len(_batches(node, Period(None, until))) if self._is_batched(node) else 0

    def build(
        self, node_ids: Collection[str], period: Period, *, afresh: Collection[str] = (), rebuild: Collection[str] = ()
    ) -> Round:
        manifest = fresh_copy(self._moved)
        for node_id in afresh:
            manifest.nodes[node_id].config.full_refresh = True
        # In the same command as the models, a twin reads the very parents that its model read.
        twins = {twin.unique_id: twin for twin in map(self._twin, rebuild)}
        manifest.nodes.update(twins)
        chosen = [key for key in (*node_ids, *twins) if not manifest.nodes[key].is_ephemeral]
        for node in filter(self._is_batched, map(manifest.nodes.get, chosen)):
            covered = Period(None, period.until) if node.config.full_refresh else period
            # As a retry does. --event-time-start would give a model and its twin the same batches.
            node.previous_batch_results = BatchResults(failed=_batches(node, covered))
        results = self._invoke("build", chosen, manifest)
        self._sql |= {key: sql for key, node in manifest.nodes.items() if (sql := getattr(node, "compiled_code", ""))}
        return Round(
            {key: result for key, result in results.items() if key not in twins},
            {key.removesuffix(_REBUILT): result for key, result in results.items() if key in twins},
        )

    def code(self, node_id: str) -> Code:
        if node_id not in self._sql and self._is_batched(self._moved.nodes[node_id]):
            # dbt keeps no SQL of a microbatch model. Without it, lineage has a gap and the keys are masked.
            with suppress(InputError):
                self._sql[node_id] = self._invoke("compile", [node_id], fresh_copy(self._moved))[node_id].sql or ""
        return Code(self._sql.get(node_id) or None, self._sql.get(node_id + _REBUILT))

    def _twin(self, node_id: str) -> Any:
        """The model, to be built whole in another schema. Nothing refers to it."""
        twin, original = copy.deepcopy(self._moved.nodes[node_id]), self._original.nodes[node_id]
        twin.unique_id += _REBUILT
        twin.config.full_refresh = True
        move(self._runner, twin, self._scratch, self._scratch.schema(Area.REBUILT, original.database, original.schema))
        return twin

    def _is_batched(self, node: Any) -> bool:
        return is_batched(self._original, node, self._runner.config.project_name)

    def _invoke(self, command: str, node_ids: Sequence[str], manifest: Any) -> Mapping[str, NodeResult]:
        refusals: list[InputError] = []

        def screen(connection_name: str, sql: str) -> None:
            if trespass := self._scratch.trespass(sql):
                node = self._runner.project.nodes.get(connection_name.removesuffix(_REBUILT))
                cause = f"would {trespass}, outside the scratch area. That was not run, and the replay was stopped"
                rest = f", or replay the rest with `--exclude {node.name}+`" if node else ""
                refusals.append(InputError(node.name if node else "dbt", cause, f"move that statement to a hook{rest}"))
            if refusals:
                raise DbtRuntimeError("weir replay stopped, so as not to write outside its scratch area")

        try:
            mode = BuildMode(RunKind.REPLAY, screen=screen)
            results = self._runner.invoke_on(manifest, command, node_ids, flags=_FLAGS, mode=mode)
        except InputError:
            if not refusals:
                raise
        if refusals:
            raise refusals[0]
        if lost := set(node_ids) - results.keys():
            fix = "unset the DBT_ variables that narrow a run, such as DBT_RESOURCE_TYPES"
            raise InputError("dbt", f"did not run {min(lost).removesuffix(_REBUILT)}", fix)
        return results


def _batches(node: Any, period: Period) -> list[tuple[datetime, datetime]]:
    """All that the runs of a scheduler would have covered in the period, each with its lookback."""
    builder: Any = MicrobatchBuilder(node, period.since is not None, None, None)
    size = node.config.batch_size
    begin = builder.build_start_time(None)
    end = max(builder.ceiling_timestamp(_utc(period.until), size), builder.offset_timestamp(begin, size, 1))
    start = builder.build_start_time(builder.ceiling_timestamp(_utc(period.since), size)) if period.since else begin
    return list(builder.build_batches(max(start, begin), end))


def _utc(moment: datetime) -> datetime:
    return moment.replace(tzinfo=timezone.utc)
