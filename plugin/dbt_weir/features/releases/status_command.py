"""`weir status`."""

from pathlib import Path

import click

from dbt_weir.commands.console import emit, painter
from dbt_weir.commands.options import ListCommand, output_options
from dbt_weir.commands.warehouse import Warehouse, warehouse_options

_EXIT_CODES = {"published": 0, "behind": 1, "rejected": 1, "unknown": 3}


@click.command(cls=ListCommand)
@click.option("--select", "-s", multiple=True, metavar="SELECTOR...", help="Only these models, as dbt selects them.")
@warehouse_options
@output_options()
def status(warehouse: Warehouse, select: tuple[str, ...], form: str, output: Path | None) -> int:
    """Show which release each model's table and each of its files holds, its signals, and its quarantine.

    Exits 0 if all is published. Exits 1 if a model's last run was not published, a destination is behind, or a model
    has stalled or its volume or cost has jumped. Exits 3 if what a destination holds is unknown.

    \b
    Examples:
      weir status
      weir status --select orders --format json
    """
    from dbt_weir.features.quarantine.records import quarantines
    from dbt_weir.features.quarantine.report import format_quarantine
    from dbt_weir.features.releases.status import statuses
    from dbt_weir.features.releases.status_report import format_status, worst
    from dbt_weir.features.signals.summary import with_local_costs
    from dbt_weir.project import selectors
    from dbt_weir.reports.json import encode

    with warehouse.open() as dbt:
        project = with_local_costs(dbt.project)
        selected = selectors.select(project, select) if select else None
        models = statuses(dbt.connection, project, selected)
        held = quarantines(dbt.connection, project, project.nodes if selected is None else selected)
    state = worst([model.state for model in models])
    alerted = [model.node for model in models if model.signals.alerts]
    if form == "json":
        emit(encode({"state": state, "alerted": alerted, "models": models, "quarantines": held}), output)
    else:
        quarantined = (format_quarantine(project.nodes[one.node].name, one) for one in held)
        emit("\n\n".join([format_status(project.nodes, models, painter(output)), *quarantined]), output)
    return 1 if alerted else _EXIT_CODES[state.value]
