"""weir assess: one decision on a release."""

from pathlib import Path
from typing import TYPE_CHECKING

from dbt_weir.cli.options import Command, Inputs, analyse, base_option, input_options

if TYPE_CHECKING:
    from dbt_weir.checks.assessment.result import Assessment


def assessment_options(command: Command) -> Command:
    """Add the flags of an assessment. The command gets `inputs` and `base`, to hand to `assessed`."""
    return input_options(base_option("The released state's manifest, or its folder, to compare with.")(command))


def assessed(inputs: Inputs, base: Path | None) -> "Assessment":
    from dbt_weir.analysis.changes.compare import compare
    from dbt_weir.analysis.changes.sides import Sides
    from dbt_weir.checks.assessment.assess import assess
    from dbt_weir.checks.audit import run_audit, validate_policy
    from dbt_weir.checks.review import review
    from dbt_weir.project.revision import Revision, load_base

    loaded, selected = inputs.read()
    project = loaded.project
    validate_policy(project)
    head = Revision(loaded)
    diff = review(compare(Sides(load_base(base, head), head, cache=True)), selected) if base else None
    node_ids = project.nodes if selected is None else selected
    facts = analyse(project, [node_id for node_id in node_ids if project.nodes[node_id].governed])
    return assess(facts, selected, run_audit(facts, selected), diff)
