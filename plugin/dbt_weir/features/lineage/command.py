"""`weir lineage`."""

from pathlib import Path

import click

from dbt_weir.commands.console import emit, painter
from dbt_weir.commands.options import (
    Inputs,
    ListCommand,
    analyse,
    input_options,
    or_all,
    output_options,
)


@click.command(cls=ListCommand)
@input_options
@output_options()
def lineage(inputs: Inputs, form: str, output: Path | None) -> None:
    """List where each column of each model comes from.

    \b
    Examples:
      weir lineage --select orders
      weir lineage --format json --output lineage.json
    """
    from dbt_weir.features.lineage.report import format_lineage, lineage_json

    project, selected = inputs.load()
    node_ids = [node_id for node_id in or_all(selected, project) if project.nodes[node_id].has_query]
    models = list(map(analyse(project, node_ids).model, node_ids))
    emit(lineage_json(models) if form == "json" else format_lineage(project, models, paint=painter(output)), output)
