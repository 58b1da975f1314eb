"""A replay's result, for people and for programs."""

from collections import Counter
from collections.abc import Iterator

import msgspec
from msgspec import Struct

from dbt_weir.checks.findings import Audit
from dbt_weir.checks.rules.replay import Replayed
from dbt_weir.project.model import Project
from dbt_weir.reports.json import audit_json, encode
from dbt_weir.reports.terminal import Paint, count, plain, safe, some, table
from dbt_weir.reports.text import format_decision, format_findings, name_of

_HOOK_WIDTH = 70


class SkippedHook(Struct, frozen=True):
    # None for the project's own.
    node: str | None
    kind: str
    # As written, so before any variable or secret is filled in.
    sql: str


class Replay(Struct, frozen=True, kw_only=True):
    audit: Audit
    models: tuple[Replayed, ...] = ()
    deliveries: int = 0
    # None if the deliveries were left as they came.
    seed: int | None = None
    # The sources that came whole with the first delivery.
    untimed: tuple[str, ...] = ()
    hooks: tuple[SkippedHook, ...] = ()


def replay_json(project: Project, replay: Replay) -> bytes:
    as_audit = msgspec.json.decode(audit_json(project, replay.audit))
    return encode(
        {
            **{name: as_audit[name] for name in ("decision", "checks", "findings")},
            "models": replay.audit.checked,
            "deliveries": replay.deliveries,
            "seed": replay.seed,
            "untimed_sources": replay.untimed,
            "skipped_hooks": replay.hooks,
        }
    )


def format_replay(project: Project, replay: Replay, *, paint: Paint = plain) -> str:
    parts = [
        format_findings(project, replay.audit.findings, show_all=True, paint=paint),
        "\n".join(_left_out(project, replay)),
        "\n".join(_summary(project, replay, paint)),
        format_decision(replay.audit, paint),
    ]
    return "\n\n".join(filter(None, parts))


def _left_out(project: Project, replay: Replay) -> Iterator[str]:
    if replay.untimed:
        names = some([name_of(project, node_id) for node_id in replay.untimed])
        yield safe(f"No arrival time, so delivered whole and never changed: {names}")
    # A folder's hook is on each of its models.
    carriers: dict[tuple[str, str], list[str]] = {}
    for hook in replay.hooks:
        carriers.setdefault((hook.kind, hook.sql), []).append(name_of(project, hook.node or project.name))
    if carriers:
        yield "Skipped hooks:"
        yield from table([(kind, some(names), _short(sql)) for (kind, sql), names in carriers.items()], "  ")


def _short(sql: str) -> str:
    text = " ".join(sql.split())
    return text if len(text) <= _HOOK_WIDTH else f"{text[:_HOOK_WIDTH]}..."


def _summary(project: Project, replay: Replay, paint: Paint) -> Iterator[str]:
    audit = replay.audit
    if audit.checked:
        deliveries = f"{replay.deliveries:,} deliver{'y' if replay.deliveries == 1 else 'ies'}"
        seed = "" if replay.seed is None else f", with seed {replay.seed}"
        yield safe(
            f"Replayed {count(len(audit.checked), 'incremental model')} of {project.name} in {deliveries}{seed}."
        )
    else:
        yield safe(f"{project.name} has no incremental model, so there is nothing to replay.")
    tally = Counter(finding.status.value for finding in audit.findings)
    status = audit.checks["replay"].value
    yield f"  replay  {paint(status, status)}  {', '.join(f'{n:,} {kind}' for kind, n in tally.items())}".rstrip()
    flagged = {finding.node for finding in audit.findings}
    if status != "not-run" and (clean := [name_of(project, key) for key in audit.checked if key not in flagged]):
        yield safe(f"  no finding in {some(clean)}")
