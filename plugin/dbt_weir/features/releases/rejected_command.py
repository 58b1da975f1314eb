"""`weir rejected`."""

from pathlib import Path

import click

from dbt_weir.commands.console import emit
from dbt_weir.commands.options import output_options
from dbt_weir.commands.warehouse import Warehouse, warehouse_options


@click.command()
@click.argument("model")
@warehouse_options
@output_options()
def rejected(warehouse: Warehouse, model: str, form: str, output: Path | None) -> None:
    """Show the rows that the gate last rejected for a model, and those in its quarantine, masked.

    \b
    Examples:
      weir rejected orders
      weir rejected orders --format json
    """
    from dbt_weir.features.quarantine.records import quarantines
    from dbt_weir.features.quarantine.report import format_quarantine
    from dbt_weir.features.releases.history import attempts, named_model, one_attempt
    from dbt_weir.features.releases.history_report import format_attempt
    from dbt_weir.reports.json import encode
    from dbt_weir.reports.terminal import safe

    with warehouse.open() as dbt:
        node = named_model(dbt.project, model)
        numbers = [one.number for one in attempts(dbt.connection, dbt.project, node) if one.outcome == "rejected"]
        attempt, rows = one_attempt(dbt.connection, dbt.project, node, numbers[-1]) if numbers else (None, [])
        held = quarantines(dbt.connection, dbt.project, [node.id], with_samples=True)
    if form == "json":
        emit(encode({"node": node.id, "attempt": attempt, "rejected_rows": rows, "quarantines": held}), output)
    else:
        none = safe(f"No rejection of {node.name} is recorded on this target.")
        rejection = format_attempt(node.name, attempt, rows) if attempt else none
        emit("\n\n".join([rejection, *(format_quarantine(node.name, one) for one in held)]), output)
