"""Carries a plan out. A partition that fails holds back only the same dates of the models built from it."""

from collections.abc import Callable, Sequence
from itertools import takewhile

from msgspec.structs import replace

from dbt_weir.errors import SEE_THE_LOG
from dbt_weir.features.backfill import progress
from dbt_weir.features.backfill.in_dbt.restatement import Restatement
from dbt_weir.features.backfill.partitions import Partition
from dbt_weir.features.backfill.plan import Plan, Task, ancestors
from dbt_weir.features.backfill.result import Backfill, Status, Step
from dbt_weir.features.backfill.swap import Swap
from dbt_weir.features.gate.messages import rejection
from dbt_weir.state.releases.history import check_writable, create_store, latest
from dbt_weir.state.releases.records import BACKFILL, Outcome
from dbt_weir.state.store import store_of
from dbt_weir.warehouses.relation import Relation


def run(definition: Restatement, plan: Plan, announce: Callable[[Step], None]) -> Backfill:
    connection, project = definition.connection, definition.project
    stores = {store_of(project.nodes[task.step.node], project.adapter) for task in plan.tasks}
    # A build may go on unrecorded, but a backfill could then not be resumed.
    for store in stores:
        create_store(connection, store)
        check_writable(connection, store)
    steps: list[Step] = []
    failed: list[Task] = []
    for index, task in enumerate(plan.tasks):
        step = task.step
        if step.status is Status.PLANNED:
            parents = ancestors(project, step.node)
            causes = (bad for bad in failed if bad.step.node in parents and bad.partition.overlaps(task.partition))
            if cause := next(causes, None):
                message = f"{project.nodes[cause.step.node].name} failed for these dates"
                step = replace(step, status=Status.SKIPPED, message=message)
            else:
                later = [other for other in plan.tasks[index + 1 :] if other.step.node == step.node]
                step = _rebuild(definition, plan, task, later)
            announce(step)
        if step.status is Status.FAILED:
            failed.append(task)
        steps.append(step)
    for store in () if failed else stores:
        progress.finish(connection, store, plan.backfill.id)
    return replace(plan.backfill, partitions=tuple(steps))


def _rebuild(definition: Restatement, plan: Plan, task: Task, later: Sequence[Task]) -> Step:
    """`later` has the same model's partitions after this one."""
    backfill, step, connection = plan.backfill, task.step, definition.connection
    node = definition.project.nodes[step.node]
    store = store_of(node, definition.project.adapter)
    *_, last = takewhile(lambda other: other.step.status is Status.PLANNED, [task, *later])
    still_to_do, table = Partition(task.partition.start, last.partition.end), Relation.parse(node.relations[0])
    swap = Swap(definition.engine, table, task.layout, task.partition, still_to_do, task.minimum)
    mark = {"id": backfill.id, "request": plan.request, "mode": backfill.mode, "commit": backfill.commit}
    before = latest(connection, store, node.id)
    # A copy of each partition's release would soon push out the one from before the backfill.
    keep = all(other.step.status is Status.ALREADY_DONE for other in later)
    error = definition.rebuild(node.id, swap, {**mark, "start": step.start}, keep=keep)

    # Only the history proves that a partition was published, whatever dbt's result says.
    attempt = latest(connection, store, node.id)
    if attempt is None or attempt == before or BACKFILL not in attempt.detail:
        return replace(step, status=Status.FAILED, message=error or f"dbt did not run it; {SEE_THE_LOG}")
    if attempt.outcome is Outcome.PUBLISHED:
        return replace(step, status=Status.PUBLISHED, release=attempt.number, rows=attempt.rows, message=error)
    if attempt.outcome is Outcome.REJECTED:
        error = rejection(node, attempt, recorded=True)
    return replace(step, status=Status.FAILED, release=attempt.number, message=error or attempt.note)
