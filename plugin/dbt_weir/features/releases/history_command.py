"""`weir history`."""

from pathlib import Path

import click

from dbt_weir.commands.console import emit
from dbt_weir.commands.options import output_options
from dbt_weir.commands.warehouse import Warehouse, warehouse_options

_SHOWN = 20


@click.command()
@click.argument("model")
@click.option("--release", type=int, metavar="NUMBER", help="Show this attempt in full, with its rejected rows.")
@click.option("--all", "show_all", is_flag=True, help=f"Show every attempt, not only the last {_SHOWN}.")
@warehouse_options
@output_options()
def history(
    warehouse: Warehouse, model: str, release: int | None, show_all: bool, form: str, output: Path | None
) -> None:
    """List each attempt to publish a model, and whether its data or its definition changed.

    \b
    Examples:
      weir history orders
      weir history orders --release 7
    """
    from dbt_weir.features.releases.history import attempts, named_model, one_attempt
    from dbt_weir.features.releases.history_report import format_attempt, format_history
    from dbt_weir.reports.json import encode

    with warehouse.open() as dbt:
        node = named_model(dbt.project, model)
        if release is None:
            found = attempts(dbt.connection, dbt.project, node)
            fields = {"node": node.id, "attempts": found}
            text = format_history(node.name, found if show_all else found[-_SHOWN:], len(found))
        else:
            attempt, rejected = one_attempt(dbt.connection, dbt.project, node, release)
            fields = {"node": node.id, "attempts": [attempt], "rejected_rows": rejected}
            text = format_attempt(node.name, attempt, rejected)
    emit(encode(fields) if form == "json" else text, output)
