"""`weir pii`."""

from pathlib import Path

import click

from dbt_weir.cli.console import emit, painter
from dbt_weir.cli.options import Inputs, ListCommand, analyse, input_options, output_options


@click.command(cls=ListCommand)
@input_options
@output_options("csv")
def pii(inputs: Inputs, form: str, output: Path | None) -> None:
    """List the columns that hold personal data, and how it got there.

    \b
    Examples:
      weir pii
      weir pii --select path:models/marts --format json
    """
    from dbt_weir.analysis.inventory import with_copies
    from dbt_weir.reports.inventory import format_pii, pii_csv, pii_json

    project, selected = inputs.load()
    node_ids = list(project.nodes) if selected is None else selected
    models = list(with_copies(map(analyse(project, node_ids).model, node_ids)))
    if form == "text":
        emit(format_pii(project, models, paint=painter(output)), output)
    else:
        emit(pii_csv(models) if form == "csv" else pii_json(models), output)
