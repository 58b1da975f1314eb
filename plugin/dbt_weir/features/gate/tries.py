"""What `weir try` found, and what it decides."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from dbt_weir.checks.findings import Decision
from dbt_weir.errors import InputError
from dbt_weir.features.gate.report import Delivery
from dbt_weir.project.model import Project
from dbt_weir.project.selectors import select
from dbt_weir.reports.rejected_rows import RejectedRow
from dbt_weir.state.releases.records import Outcome, Release, Tested, Verdict
from dbt_weir.warehouses.connection import NodeResult

WRITES_EARLY = "its Jinja writes to the warehouse while it compiles"


class Tried(Struct, frozen=True):
    release: Release
    rows: Sequence[RejectedRow] = ()
    skipped_hooks: int = 0
    # It cannot be tried without publishing it. The release's note says why.
    untried: bool = False


def chosen_models(project: Project, selectors: Sequence[str]) -> list[str]:
    named = select(project, selectors) if all(selector.strip() for selector in selectors) else []
    node_ids = [node_id for node_id in named if project.nodes[node_id].has_table]
    if not node_ids:
        raise InputError("--select", "matches no model that is published as a table, view or file", "name one")
    return node_ids


def with_failures(tries: Sequence[Tried], results: Mapping[str, NodeResult]) -> list[Tried]:
    """Add the models, and the batches, that never came to the gate. They did not compile, or dbt skipped them."""
    seen = {tried.release.model for tried in tries}
    failed = {tried.release.model for tried in tries if tried.release.outcome is not Outcome.TRIED}
    more = [
        Tried(
            Release(model=key, number=0, outcome=Outcome.FAILED, note=result.error or "dbt did not run all of it"),
            untried=result.status in ("skipped", "success") or WRITES_EARLY in result.error,
        )
        for key, result in results.items()
        if key not in seen or not (result.succeeded or key in failed)
    ]
    return [*tries, *more]


def report(project: Project, tries: Sequence[Tried]) -> tuple[Decision, list[Delivery]]:
    order = {node_id: index for index, node_id in enumerate(project.nodes)}
    deliveries = [_delivery(project, tried) for tried in sorted(tries, key=lambda tried: order[tried.release.model])]
    statuses = {delivery.status for delivery in deliveries}
    if "fail" in statuses:
        return Decision.BLOCKED, deliveries
    return Decision.APPROVED if statuses == {"pass"} else Decision.NOT_VERIFIED, deliveries


def _delivery(project: Project, tried: Tried) -> Delivery:
    release = tried.release
    names = {test.id: test.name for test in release.tests}
    return Delivery(
        node=release.model,
        name=project.nodes[release.model].name,
        status=_status(tried),
        window=release.window,
        rows=release.rows,
        tests=tuple(Tested(test.name, test.verdict.value, test.failures, test.note) for test in release.tests),
        note=release.note,
        skipped_hooks=tried.skipped_hooks,
        rejected_rows=tuple(RejectedRow(names[row.test], row.values) for row in tried.rows),
    )


def _status(tried: Tried) -> str:
    if tried.untried:
        return "unverified"
    if tried.release.outcome is not Outcome.TRIED:
        return "fail"
    return "unverified" if any(test.verdict is Verdict.NOT_GATING for test in tried.release.tests) else "pass"
