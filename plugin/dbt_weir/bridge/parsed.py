"""What dbt can tell of a parsed project between its commands."""

import copy
from collections.abc import Mapping
from datetime import date, datetime, timedelta, timezone
from types import SimpleNamespace
from typing import Any

from dbt_weir.bridge.artifacts import hash_inputs, manifest_dict
from dbt_weir.bridge.branches import Batch, Branches
from dbt_weir.bridge.compat import get_adapter, jinja_modules
from dbt_weir.bridge.evidence_collector import without_data_hashes
from dbt_weir.bridge.runner import Runner
from dbt_weir.features.backfill.partitions import Layout, Partition, Period, spelled
from dbt_weir.project.artifacts import convert_manifest
from dbt_weir.project.definitions import Definitions
from dbt_weir.project.load import project_from
from dbt_weir.project.policy_file import PolicyFile


class Parsed:
    def __init__(self, dbt: Runner) -> None:
        self.config, self.manifest = dbt.config, dbt.manifest
        plain = manifest_dict(dbt.manifest)
        definitions = Definitions(convert_manifest(plain))
        self._definitions = without_data_hashes(definitions, project_from(plain, policy_file=PolicyFile()))
        self._inputs = hash_inputs(dbt.config, dbt.manifest, definitions)

    def hashes(self, node_id: str) -> tuple[str, str]:
        """The definition and the inputs, as a build would record them."""
        return self._definitions[node_id], self._inputs.get(node_id, "")

    def next_batch_start(self, node_id: str) -> datetime | None:
        """Return where a microbatch model's next ordinary run would start, or None for any other model."""
        branches = self._branches({})
        if not branches.is_batched(node_id):
            return None
        return branches.batches(node_id, incremental=True)[0][0].replace(tzinfo=None)

    def is_rebuild(self, node_id: str) -> bool:
        with get_adapter(self.config).connection_named("weir"):
            return self._branches({}).is_rebuild(node_id)

    def layouts(self, node_id: str) -> list[Layout]:
        """One for each different window that an incremental model asks for. Raise BranchError if it cannot compile."""
        config = self.manifest.nodes[node_id].config
        if self._branches({}).is_batched(node_id):
            return [Layout(config.event_time, Period(str(config.batch_size)), batched=True)]
        return list(self._windows(node_id)) if config.materialized == "incremental" else []

    def next_window(self, node_id: str) -> tuple[date, date] | None:
        """Where weir_window would start an ordinary run, and a day that the table has reached. None if it is empty."""
        starts: list[date] = []
        listener = SimpleNamespace(window=lambda node_id, start, *rest: starts.append(start))
        modules = {**jinja_modules(), "weir": listener}
        ordinary = {"weir_start": None, "weir_end": None}
        self.compile(node_id, ordinary, None, incremental=True, context={"modules": modules})
        if not starts or min(starts) == date.min:
            return None
        return min(starts), min(starts) + timedelta(days=int(min(self._windows(node_id).values())))

    def _windows(self, node_id: str) -> dict[Layout, int | str]:
        """With the lookback of each. Calling the model finds its window also where a macro of the user's picks it."""
        asked = {}

        def weir_window(column: str, lookback_days: int | str, period: str = "day", *_: object, **__: object) -> object:
            asked[Layout(column, Period.MONTH if period == "month" else Period.DAY, batched=False)] = lookback_days
            return {"start": "date '2000-01-01'", "end": "date '2000-02-01'"}

        self.compile(node_id, {}, None, incremental=True, context={"weir_window": weir_window})
        return asked

    def partition(self, node_id: str, layout: Layout, partition: Partition) -> Any:
        """The node, compiled as the run that rebuilds this partition would be."""
        if not layout.batched:
            return self.compile(node_id, window_vars(partition), None, incremental=True)
        batch = partition.start.replace(tzinfo=timezone.utc), partition.end.replace(tzinfo=timezone.utc)
        return self.compile(node_id, {}, batch, incremental=True)

    def whole(self, node_id: str) -> Any:
        """The node, compiled for all of history."""
        return self.compile(node_id, {}, None, incremental=False)

    def compile(self, node_id: str, variables: Mapping[str, object], batch: Batch | None, **how: Any) -> Any:
        with get_adapter(self.config).connection_named("weir"):
            return self._branches(variables).compiled(node_id, analysis=False, batch=batch, **how)

    def _branches(self, variables: Mapping[str, object]) -> Branches:
        config = copy.copy(self.config)
        config.cli_vars = {**config.cli_vars, **variables}
        return Branches(config, self.manifest, get_adapter(config))


def window_vars(partition: Partition) -> dict[str, object]:
    return {"weir_start": spelled(partition.start), "weir_end": spelled(partition.end), "weir_backfill": True}
