"""Hashes and compiles the models of a parsed project between two of the runner's dbt commands."""

import copy
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from dbt_weir.bridge.artifacts import LoadedManifest
from dbt_weir.bridge.branches import Branches
from dbt_weir.bridge.compat import Batch, get_adapter
from dbt_weir.bridge.runner import Runner


class Parsed:
    def __init__(self, dbt: Runner) -> None:
        self.config, self.manifest = dbt.config, dbt.manifest
        loaded = LoadedManifest(dbt.config, dbt.manifest)
        self._definitions, self._inputs = loaded.hashes_without_data(), loaded.inputs

    def hashes(self, node_id: str) -> tuple[str, str]:
        """Return the hashes of the definition and of the inputs, as a build would record them."""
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

    def compile(self, node_id: str, variables: Mapping[str, object], batch: Batch | None, **how: Any) -> Any:
        """Return a compiled copy of the node, under these extra vars. `how` goes to `Branches.compiled`."""
        with get_adapter(self.config).connection_named("weir"):
            return self._branches(variables).compiled(node_id, analysis=False, batch=batch, **how)

    def _branches(self, variables: Mapping[str, object]) -> Branches:
        config = copy.copy(self.config)
        config.cli_vars = {**config.cli_vars, **variables}
        return Branches(config, self.manifest, get_adapter(config))
