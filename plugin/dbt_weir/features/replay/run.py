"""Runs a replay of the chosen models, and decides on the result."""

from collections.abc import Callable, Collection, Sequence

from msgspec.structs import replace

from dbt_weir.analysis.facts import Facts
from dbt_weir.bridge.runner import Runner
from dbt_weir.checks.audit import run_live_check
from dbt_weir.errors import InputError
from dbt_weir.features.replay.deliveries import Disorder
from dbt_weir.features.replay.in_dbt.runner import ReplayRunner
from dbt_weir.features.replay.result import Replay
from dbt_weir.features.replay.rounds import Rounds
from dbt_weir.features.replay.scratch import scratch_area
from dbt_weir.features.replay.verdicts import Verdicts
from dbt_weir.project.graph import reach
from dbt_weir.project.model import Project
from dbt_weir.warehouses.engine import Operation
from dbt_weir.warehouses.registry import engine_that_can


def replay(
    dbt: Runner, models: Sequence[str], deliveries: int, disorder: Disorder, say: Callable[[str], None]
) -> Replay:
    """`models` are the incremental models to judge. Their ancestors are built too."""
    project = dbt.project
    if not models:
        return Replay(audit=run_live_check(Facts(project), "replay", []))
    needed = reach(models, lambda key: project.nodes[key].parents)
    _refuse_python(project, needed)
    engine = engine_that_can(Operation.REPLAY, project.adapter)
    with scratch_area(dbt.connection, engine, dbt.config.credentials.schema, dbt.folder) as scratch:
        runner = ReplayRunner(dbt, scratch)
        hooks = runner.skipped_hooks(needed)
        rounds = Rounds(project, needed, runner, scratch)
        rounds.play(deliveries, disorder, say)
        facts = Facts(replace(project, nodes={**project.nodes, **{key: rounds.as_replayed(key) for key in needed}}))
        replayed = tuple(map(Verdicts(facts, rounds, scratch, hooks).of, models))
        audit = run_live_check(facts, "replay", replayed)
    return Replay(
        audit=audit,
        models=replayed,
        deliveries=len(rounds.times),
        seed=disorder.seed if disorder else None,
        untimed=tuple(key for key, source in rounds.sources.items() if source.untimed),
        hooks=tuple(hooks),
    )


def _refuse_python(project: Project, node_ids: Collection[str]) -> None:
    if names := [node.name for key, node in project.nodes.items() if key in node_ids and node.python]:
        cause = "is a Python model, whose writes cannot be kept inside the scratch area, so nothing was run"
        raise InputError(names[0], cause, f"replay the rest with `--exclude {' '.join(f'{n}+' for n in names)}`")
