"""`weir cost`."""

from pathlib import Path

import click

from dbt_weir.commands.console import EXIT_CODES, emit, painter
from dbt_weir.commands.options import (
    CI_FORMATS,
    Inputs,
    ListCommand,
    all_option,
    analyse,
    governed,
    input_options,
    or_all,
    output_options,
)


@click.command(cls=ListCommand)
@input_options
@all_option
@output_options(*CI_FORMATS)
def cost(inputs: Inputs, show_all: bool, form: str, output: Path | None) -> int:
    """Rank models by the bytes that they scan, and compare those with their budgets.

    The figures are those of the dry runs that the last dbt command saved, or else bounds from the catalog.

    \b
    Examples:
      dbt run-operation weir_check && weir cost
      weir cost --select tag:hourly --format json
    """
    from dbt_weir.checks.audit import run_audit, validate_policy
    from dbt_weir.features.cost.report import cost_json, format_cost

    loaded, selected = inputs.read_to_decide()
    project = loaded.project
    validate_policy(project)
    node_ids = or_all(selected, project)
    facts = analyse(project, governed(selected, project))
    result = run_audit(facts, selected, ("cost", "policy"))
    if form == "json":
        emit(cost_json(facts, node_ids, result), output)
    elif form in CI_FORMATS:
        from dbt_weir.reports.ci.formats import audit_for_ci

        emit(audit_for_ci(form, "cost", project, result), output)
    else:
        emit(format_cost(facts, node_ids, result, show_all=show_all, paint=painter(output)), output)
    return EXIT_CODES[result.decision.value]
