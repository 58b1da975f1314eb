"""The entry point that dbt loads. It connects the features to the patches in bridge/.

dbt imports this module in every project, so the rest of weir is imported only once a project has opted in.
"""

from typing import Any

from dbt_weir.bridge.mode import BuildMode
from dbt_weir.bridge.patches import Command, Plugin


class WeirPlugin(Plugin):
    def start_command(self, task: Any, mode: BuildMode) -> Command:
        from dbt_weir.dbt_plugin.command import DbtCommand

        return DbtCommand(task, mode)

    def manifest_written(self, config: Any, manifest: Any) -> None:
        from dbt_weir.dbt_plugin.command import stamp_evidence

        stamp_evidence(config, manifest)
