"""`weir rejected`."""

from pathlib import Path

import click

from dbt_weir.cli.console import emit
from dbt_weir.cli.options import output_options
from dbt_weir.cli.warehouse import Warehouse, warehouse_options


@click.command()
@click.argument("model")
@warehouse_options
@output_options()
def rejected(warehouse: Warehouse, model: str, form: str, output: Path | None) -> None:
    """Show the rows that the gate last rejected for a model, with personal columns masked.

    \b
    Examples:
      weir rejected orders
      weir rejected orders --format json
    """
    from dbt_weir.operations.history import attempts, named_model, one_attempt
    from dbt_weir.reports.history import format_attempt
    from dbt_weir.reports.json import encode
    from dbt_weir.reports.terminal import safe

    with warehouse.open() as dbt:
        node = named_model(dbt.project, model)
        numbers = [one.number for one in attempts(dbt.connection, dbt.project, node) if one.outcome == "rejected"]
        attempt, rows = one_attempt(dbt.connection, dbt.project, node, numbers[-1]) if numbers else (None, [])
    if form == "json":
        emit(encode({"node": node.id, "attempt": attempt, "rejected_rows": rows}), output)
    elif attempt:
        emit(format_attempt(node.name, attempt, rows), output)
    else:
        emit(safe(f"No rejection of {node.name} is recorded on this target."), output)
