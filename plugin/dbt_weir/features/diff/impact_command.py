"""weir impact: what a change would affect, before it is made."""

from pathlib import Path

import click

from dbt_weir.commands.console import emit
from dbt_weir.commands.options import Inputs, ListCommand, analyse, input_options, output_options


@click.command(cls=ListCommand)
@click.argument("name", metavar="MODEL[.COLUMN]")
@input_options
@output_options()
def impact(inputs: Inputs, name: str, form: str, output: Path | None) -> None:
    """List the models, tests, metrics and exposures that read a column, with their owners.

    \b
    Examples:
      weir impact stg_orders.amount
      weir impact raw.orders.amount --format json
      weir impact orders.v2
    """
    from dbt_weir.features.diff.changes.impact import Impact
    from dbt_weir.features.diff.changes.naming import find_subject
    from dbt_weir.features.diff.consumers_report import Directory, format_impact, impact_json
    from dbt_weir.project.consumers import read_consumers

    loaded, selected = inputs.read()
    project = loaded.project
    facts = analyse(project, [])
    nodes, column, effect = find_subject(facts, name)
    reach = Impact(facts, read_consumers(loaded.manifest, project))
    affected = list(dict.fromkeys(key for node in nodes for key in reach.affected(node, effect)))
    if selected is not None:
        chosen = set(selected)
        affected = [
            key
            for key in affected
            if key in chosen or (key in reach.consumers and not chosen.isdisjoint(reach.consumers[key].reads))
        ]
    report = impact_json if form == "json" else format_impact
    emit(report(Directory(project.nodes, reach.consumers, {}), nodes, column, affected), output)
