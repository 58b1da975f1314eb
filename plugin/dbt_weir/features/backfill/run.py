"""Carries a plan out. A partition that fails holds back only the same dates of the models built from it."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from dbt_weir.errors import SEE_THE_LOG
from dbt_weir.features.backfill import progress
from dbt_weir.features.backfill.partitions import Partition
from dbt_weir.features.backfill.plan import Definition, Plan, ancestors
from dbt_weir.features.backfill.report import Backfill, Fate, Step
from dbt_weir.features.backfill.swap import Swap
from dbt_weir.features.gate.messages import rejection
from dbt_weir.project.model import Project
from dbt_weir.state.releases.history import check_writable, create_store, latest
from dbt_weir.state.releases.records import BACKFILL, Outcome
from dbt_weir.state.store import store_of
from dbt_weir.warehouses.connection import Session


def run(
    connection: Session, project: Project, definition: Definition, plan: Plan, announce: Callable[[Step], None]
) -> Backfill:
    stores = {store_of(project.nodes[node_id], project.adapter) for node_id in plan.layouts}
    # A build goes on with no record. A backfill could then not be resumed.
    for store in stores:
        create_store(connection, store)
        check_writable(connection, store)
    steps = list(plan.backfill.partitions)
    failed: list[tuple[str, Partition]] = []
    for index, partition in enumerate(plan.partitions):
        step = steps[index]
        if step.status is not Fate.PLANNED:
            continue
        parents = ancestors(project, step.node)
        if cause := next((key for key, bad in failed if key in parents and bad.overlaps(partition)), None):
            step = replace(step, status=Fate.SKIPPED, message=f"{project.nodes[cause].name} failed for these dates")
        else:
            step = _rebuild(connection, project, definition, plan, index)
        if step.status is Fate.FAILED:
            failed.append((step.node, partition))
        steps[index] = step
        announce(step)
    for store in () if failed else stores:
        progress.finish(connection, store, plan.backfill.id)
    return replace(plan.backfill, partitions=tuple(steps))


def _rebuild(connection: Session, project: Project, definition: Definition, plan: Plan, index: int) -> Step:
    backfill, partition = plan.backfill, plan.partitions[index]
    step = backfill.partitions[index]
    node = project.nodes[step.node]
    store = store_of(node, project.adapter)
    later = [other for other in backfill.partitions[index + 1 :] if other.node == node.id]
    unsettled = Partition(partition.start, plan.partitions[index + _waiting_in_a_row(later)].end)
    swap = Swap(plan.rewrites, node.relations[0], plan.layouts[node.id], partition, unsettled, plan.least[index])
    mark = {"id": backfill.id, "request": plan.request, "mode": backfill.mode, "commit": backfill.commit}
    before = latest(connection, store, node.id)
    # A copy of each partition's release would soon push out the one from before the backfill.
    keep = all(other.status is Fate.ALREADY_DONE for other in later)
    error = definition.rebuild(node.id, swap, {**mark, "start": step.start}, keep=keep)

    # Only the record proves a publication, whatever dbt says.
    attempt = latest(connection, store, node.id)
    if attempt is None or attempt == before or BACKFILL not in attempt.detail:
        return replace(step, status=Fate.FAILED, message=error or f"dbt did not run it; {SEE_THE_LOG}")
    if attempt.outcome is Outcome.PUBLISHED:
        return replace(step, status=Fate.PUBLISHED, release=attempt.number, rows=attempt.rows, message=error)
    if attempt.outcome is Outcome.REJECTED:
        error = rejection(node, attempt, recorded=True)
    return replace(step, status=Fate.FAILED, release=attempt.number, message=error or attempt.note)


def _waiting_in_a_row(steps: Sequence[Step]) -> int:
    return next((index for index, step in enumerate(steps) if step.status is not Fate.PLANNED), len(steps))
