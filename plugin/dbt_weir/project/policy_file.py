"""Reads weir.yml, and refuses any mistake in it. It is plain YAML: no Jinja, and nothing from the environment."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from dbt_weir.errors import InputError
from dbt_weir.files import require_text
from dbt_weir.project import values
from dbt_weir.project.meta_reader import Declared, declared
from dbt_weir.project.money import Price, in_bytes
from dbt_weir.project.policy import Acknowledgement, Policy, Total
from dbt_weir.project.policy_settings import Cost, Settings
from dbt_weir.project.policy_yaml import Document
from dbt_weir.project.readers import SettingError, read_at, reader_for

POLICY_NAME = "weir.yml"
MAX_POLICY_BYTES = 1_000_000


class Selection(Struct, frozen=True):
    selectors: tuple[str, ...]
    # The file and line, for the error if one matches nothing.
    place: str


class Declaration(Struct, frozen=True):
    selection: Selection
    table: Declared
    columns: Mapping[str, Declared]


class PolicyFile(Struct, frozen=True, kw_only=True):
    """The Policy that checks read, and the parts of weir.yml that are applied to the nodes while they load."""

    text: str | None = None
    policy: Policy = Policy()
    enforced: Selection | None = None
    govern_packages: bool = False
    published: Selection | None = None
    # None means the published models.
    gated: Selection | None = None
    ungated: Selection | None = None
    pii_keys: tuple[str, ...] = ()
    pii_tags: tuple[str, ...] = ()
    # The default budgets of models, in bytes, by key.
    budgets: Mapping[str, int] = {}
    runs_per_day: float | None = None
    declarations: tuple[Declaration, ...] = ()


def read_policy(path: Path) -> PolicyFile:
    text = require_text(path, MAX_POLICY_BYTES, f"name a {POLICY_NAME}, or run `weir init` to write one")
    return parse_policy(text, str(path))


def parse_policy(text: str, path: str = POLICY_NAME) -> PolicyFile:
    document = Document(text, path)
    try:
        settings = read_at(document.content, reader_for(Settings))
        return _policy_file(text, settings, _policy(settings, path), document)
    except SettingError as error:
        name = ".".join(key for key in error.path if isinstance(key, str))[:80]
        cause = error.cause.replace("{}", name, 1) if name else error.cause.replace("`{}`", "its content", 1)
        raise InputError(document.place(*error.path), cause, error.fix) from None


def _policy(settings: Settings, path: str) -> Policy:
    allow, cost = settings.pii.allow, settings.cost
    return Policy(
        path=path,
        severities={name.strip().lower(): severity for name, severity in settings.rules.items()},
        enforce=settings.enforce,
        stop_unverified=settings.unverified == "stop",
        always_stage=settings.gate.stage == "always",
        min_coverage=settings.lineage.min_coverage,
        layers=Policy().layers if settings.layers is None else settings.layers,
        layers_declared=settings.layers is not None,
        published_declared=settings.published is not None,
        acknowledgements=tuple(Acknowledgement(**asdict(each)) for each in settings.acknowledge),
        pii_names=settings.pii.names,
        allowed_by_exposure={values.fold(name): classes for name, classes in allow.exposures.items()},
        allowed_by_region={values.fold(name): classes for name, classes in allow.regions.items()},
        scan_price=cost.scan_price,
        egress_price=cost.egress_price,
        region=cost.region,
        totals=tuple(_totals(cost)),
        projects=settings.projects,
        custom_rules=tuple(Path(path).parent / name for name in settings.custom_rules),
    )


def _policy_file(text: str, settings: Settings, policy: Policy, document: Document) -> PolicyFile:
    def selection(selectors: tuple[str, ...] | None, *keys: str) -> Selection | None:
        return None if selectors is None else Selection(selectors, document.place(*keys))

    def declaration(index: int, entry: dict[str, Any]) -> Declaration:
        chosen = Selection(entry.pop("select"), document.place("declare", index, "select"))
        columns = {name: declared(found, name) for name, found in entry.pop("columns", {}).items()}
        return Declaration(chosen, declared(entry, None), columns)

    return PolicyFile(
        text=text,
        policy=policy,
        enforced=selection(settings.enforce.select, "enforce") if settings.enforce else None,
        govern_packages=settings.packages == "govern",
        published=selection(settings.published, "published"),
        gated=selection(settings.gate.select, "gate", "select"),
        ungated=selection(settings.gate.exclude, "gate", "exclude"),
        pii_keys=tuple(map(values.fold, settings.pii.meta_keys)),
        pii_tags=tuple(map(values.fold, settings.pii.tags)),
        budgets=dict(_budgets(settings.cost, policy.scan_price, "cost")),
        runs_per_day=settings.cost.runs_per_day,
        declarations=tuple(declaration(index, entry) for index, entry in enumerate(settings.declare)),
    )


def _totals(cost: Cost) -> Iterator[Total]:
    for owner, shared in cost.owners.items():
        yield from (Total(owner, *each) for each in _budgets(shared, cost.scan_price, "cost", "owners", owner))
    if cost.invocation:
        yield from (Total(None, *each) for each in _budgets(cost.invocation, cost.scan_price, "cost", "invocation"))


def _budgets(section: Struct, price: Price | None, *path: str) -> Iterator[tuple[str, int]]:
    """Yield the key and the bytes of each budget that a section sets."""
    for key, budget in asdict(section).items():
        if key.endswith("_budget") and budget is not None:
            try:
                yield key, in_bytes(budget, price)
            except ValueError as error:
                fix = "write a size, or set `cost.scan_price` in this currency"
                raise SettingError(f"`{{}}` is {budget}, which {error}", fix, *path, key) from None


def settings_of(policy_file: PolicyFile) -> dict[str, str]:
    """Return each setting's text by its dotted name, without layout, comments or acknowledgements."""
    found = {}
    pending: list[tuple[str, object]] = [("", Document(policy_file.text or "", POLICY_NAME).content)]
    for name, value in pending:
        if isinstance(value, dict):
            pending += ((f"{name}.{values.fold(key)}".lstrip("."), inner) for key, inner in value.items())
        elif value is not None and name.partition(".")[0] not in ("acknowledge", "version"):
            found[name] = values.scalar(value) or json.dumps(_with_text_keys(value), default=str, sort_keys=True)
    return found


def _with_text_keys(value: object) -> object:
    """JSON cannot sort keys of mixed types, as where one of the declared columns is named 2024."""
    if isinstance(value, dict):
        return {str(key): _with_text_keys(inner) for key, inner in value.items()}
    return list(map(_with_text_keys, value)) if isinstance(value, list) else value
