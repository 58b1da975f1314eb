"""A replay, from the choice of models to the decision."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from dbt_weir.analysis.facts import Facts
from dbt_weir.checks.audit import run_live_check
from dbt_weir.errors import InputError
from dbt_weir.features.replay.deliveries import Disorder
from dbt_weir.features.replay.report import Replay, SkippedHook
from dbt_weir.features.replay.rounds import Rounds
from dbt_weir.features.replay.runner import ReplayRunner
from dbt_weir.features.replay.scratch import Area, Scratch, scratch_area
from dbt_weir.features.replay.verdicts import Verdicts
from dbt_weir.project.graph import reach
from dbt_weir.project.model import Node, Observed, Project
from dbt_weir.warehouses.connection import Session


class Plan(Struct, frozen=True):
    # The incremental models to judge.
    models: Sequence[str]
    deliveries: int
    disorder: Disorder


def replay(
    project: Project,
    plan: Plan,
    session: Session,
    folder: Path,
    rehearse: Callable[[Scratch], ReplayRunner],
    say: Callable[[str], None],
) -> Replay:
    if not plan.models:
        return Replay(audit=run_live_check(Facts(project), "replay", []))
    needed = reach(plan.models, lambda key: project.nodes[key].parents)
    _refuse_python(project, needed)
    with scratch_area(session, project.adapter, folder) as scratch:
        rehearsal = rehearse(scratch)
        hooks = rehearsal.hooks(needed)
        rounds = Rounds(project, needed, rehearsal, scratch)
        rounds.play(plan.deliveries, plan.disorder, say)
        seen = {key: _as_replayed(project.nodes[key], rehearsal, rounds, scratch) for key in needed}
        facts = Facts(replace(project, nodes={**project.nodes, **seen}))
        verdicts = Verdicts(facts, rounds, scratch, hooks)
        models = tuple(map(verdicts.of, plan.models))
        audit = run_live_check(facts, "replay", models)
    return Replay(
        audit=audit,
        models=models,
        deliveries=len(rounds.cuts),
        seed=plan.disorder.seed if plan.disorder.duplicates or plan.disorder.shuffle else None,
        untimed=tuple(key for key, feed in rounds.feeds.items() if feed.untimed),
        hooks=tuple(SkippedHook(hook.node, hook.kind, hook.sql) for hook in hooks),
    )


def _refuse_python(project: Project, node_ids: Collection[str]) -> None:
    if names := [node.name for key, node in project.nodes.items() if key in node_ids and node.python]:
        cause = "is a Python model, whose writes cannot be kept inside the scratch area, so nothing was run"
        raise InputError(names[0], cause, f"replay the rest with `--exclude {' '.join(f'{n}+' for n in names)}`")


def _as_replayed(node: Node, rehearsal: ReplayRunner, rounds: Rounds, scratch: Scratch) -> Node:
    """With the SQL and the names that it had in the scratch area, so that lineage can be traced."""
    if node.has_query:
        moved = tuple(rehearsal.relation(node.id, area) for area in (Area.BUILT, Area.REBUILT))
        relations = node.relations if node.materialized == "ephemeral" else moved
        return replace(node, code=rehearsal.code(node.id), relations=relations)
    if feed := rounds.feeds.get(node.id):
        relation, columns = rehearsal.relation(node.id, Area.DELIVERED), feed.columns
    elif node.id in rounds.broken:
        return node
    else:
        relation = rehearsal.relation(node.id, Area.BUILT)
        columns = tuple(scratch.columns(relation).items())
    return replace(node, relations=(relation,), observed=Observed(columns, live=True))
