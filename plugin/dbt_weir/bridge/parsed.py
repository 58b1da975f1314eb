"""What dbt can tell of a parsed project between its commands."""

import copy
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from dbt_weir.bridge.artifacts import hash_inputs, manifest_dict
from dbt_weir.bridge.branches import Batch, Branches
from dbt_weir.bridge.compat import get_adapter
from dbt_weir.bridge.evidence_collector import without_data_hashes
from dbt_weir.bridge.runner import Runner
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

    def compile(self, node_id: str, variables: Mapping[str, object], batch: Batch | None, **how: Any) -> Any:
        with get_adapter(self.config).connection_named("weir"):
            return self._branches(variables).compiled(node_id, analysis=False, batch=batch, **how)

    def _branches(self, variables: Mapping[str, object]) -> Branches:
        config = copy.copy(self.config)
        config.cli_vars = {**config.cli_vars, **variables}
        return Branches(config, self.manifest, get_adapter(config))
