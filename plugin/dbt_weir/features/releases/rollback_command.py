"""`weir rollback`."""

from pathlib import Path

import click

from dbt_weir.commands.console import emit
from dbt_weir.commands.options import output_options
from dbt_weir.commands.warehouse import Warehouse, warehouse_options


@click.command()
@click.argument("model")
@click.option("--to", "number", type=int, metavar="NUMBER", help="The release to restore.  [default: the one before]")
@click.option("--allow-data-loss", is_flag=True, help="Go on even if no later run could load the undone dates again.")
@warehouse_options
@output_options()
def rollback(
    warehouse: Warehouse, model: str, number: int | None, form: str, output: Path | None, *, allow_data_loss: bool
) -> None:
    """Restore a kept release of a model, in one step.

    \b
    Examples:
      weir rollback orders
      weir rollback orders --to 7
    """
    from msgspec.structs import asdict

    from dbt_weir.features.releases.history import named_model
    from dbt_weir.features.releases.history_report import format_rollback
    from dbt_weir.features.releases.rollback import NextRun, roll_back
    from dbt_weir.reports.json import encode
    from dbt_weir.state.erasures.suppression_list import erasure_store

    with warehouse.open() as dbt:
        from dbt_weir.bridge.parsed import Parsed
        from dbt_weir.bridge.patches import has_opted_in
        from dbt_weir.bridge.results import void_builds
        from dbt_weir.features.backfill.in_dbt.restatement import Restatement
        from dbt_weir.features.backfill.plan import require_reloadable

        node = named_model(dbt.project, model)

        def check_copy(copy: str) -> None:
            if not allow_data_loss and has_opted_in(dbt.config):
                require_reloadable(Restatement(dbt), node, copy)

        parsed, store = Parsed(dbt), erasure_store(dbt.config.credentials)
        next_run = NextRun(dbt.config.target_name, parsed.hashes(node.id)[0], parsed.next_batch_start(node.id), store)
        done = roll_back(dbt.connection, dbt.project, node, number, next_run, check_copy)
        void_builds(dbt.config, [node.id], "rolled back since it was built")
    emit(encode(asdict(done)) if form == "json" else format_rollback(node.name, done), output)
