"""weir.yml, validated strictly. It is plain YAML: no Jinja, and nothing from the environment."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from dbt_weir.files import require_text
from dbt_weir.project import policy_keys as keys
from dbt_weir.project import values
from dbt_weir.project.meta import COLUMN_KEYS, MODEL_KEYS, Declared, Key, read_meta
from dbt_weir.project.money import Price, in_bytes
from dbt_weir.project.policy import Acknowledgement, Enforcement, Policy, Severity, Total
from dbt_weir.project.policy_keys import Setting
from dbt_weir.project.strict_yaml import Value, load_yaml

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
    # The defaults of models, in bytes by key.
    budgets: Mapping[str, int] = {}
    runs_per_day: float | None = None
    declarations: tuple[Declaration, ...] = ()


def read_policy(path: Path) -> PolicyFile:
    text = require_text(path, MAX_POLICY_BYTES, f"name a {POLICY_NAME}, or run `weir init` to write one")
    return parse_policy(text, str(path))


def parse_policy(text: str, path: str = POLICY_NAME) -> PolicyFile:
    top = _fields(Value(load_yaml(text, path), path, "", 1), keys.TOP)
    if "version" in top:
        top["version"].read(keys.VERSION)
    lineage = _section(top, "lineage", keys.LINEAGE)
    privacy = _section(top, "pii", keys.PII)
    allow = _section(privacy, "allow", keys.ALLOW)
    pii = {key: value.words() for key, value in privacy.items() if key != "allow"}
    cost = _section(top, "cost", keys.COST)
    costs = {key: cost[key].read(reader) for key, reader in keys.COST_VALUES.items() if key in cost}
    price = costs.get("scan_price")
    enforce = _enforcement(top["enforce"]) if "enforce" in top else None
    gate = _section(top, "gate", keys.GATE)
    policy = Policy(
        path=path,
        severities=_severities(top["rules"]) if "rules" in top else {},
        enforce=enforce,
        stop_unverified="unverified" in top and top["unverified"].choice(*keys.TOP["unverified"].choices) == "stop",
        always_stage="stage" in gate and gate["stage"].choice(*keys.GATE["stage"].choices) == "always",
        min_coverage=lineage["min_coverage"].read(keys.SHARE) if lineage else None,
        layers=_layers(top["layers"]) if "layers" in top else Policy().layers,
        layers_declared="layers" in top,
        acknowledgements=tuple(map(_acknowledgement, top["acknowledge"].items())) if "acknowledge" in top else (),
        pii_names=pii.get("names", ()),
        allowed_by_exposure=_allowed(allow["exposures"]) if "exposures" in allow else {},
        allowed_by_region=_allowed(allow["regions"]) if "regions" in allow else {},
        scan_price=price,
        egress_price=costs.get("egress_price"),
        region=costs.get("region"),
        totals=_totals(cost, price),
        custom_rules=tuple(Path(path).parent / name for name in top["custom_rules"].words())
        if "custom_rules" in top
        else (),
    )
    return PolicyFile(
        text=text,
        policy=policy,
        enforced=Selection(enforce.select, top["enforce"].place) if enforce else None,
        govern_packages="packages" in top and top["packages"].choice(*keys.TOP["packages"].choices) == "govern",
        published=_selection(top["published"]) if "published" in top else None,
        gated=_selection(gate["select"]) if "select" in gate else None,
        ungated=_selection(gate["exclude"]) if "exclude" in gate else None,
        pii_keys=tuple(map(values.fold, pii.get("meta_keys", ()))),
        pii_tags=tuple(map(values.fold, pii.get("tags", ()))),
        budgets={key: _budget(cost[key], price) for key in keys.BUDGETS if key in cost},
        runs_per_day=costs.get("runs_per_day"),
        declarations=tuple(map(_declaration, top["declare"].items())) if "declare" in top else (),
    )


def _fields(value: Value, known: Mapping[str, Setting]) -> dict[str, Value]:
    return value.fields(known, [key for key, setting in known.items() if setting.may_be_empty])


def _section(top: Mapping[str, Value], name: str, known: Mapping[str, Setting]) -> dict[str, Value]:
    return _fields(top[name], known) if name in top else {}


def _selection(selectors: Value) -> Selection:
    return Selection(selectors.words(), selectors.place)


def _severities(rules: Value) -> dict[str, Severity]:
    entries = rules.entries().items()
    return {name.strip().lower(): Severity(value.choice(*keys.SEVERITY.choices)) for name, value in entries}


def _allowed(receivers: Value) -> dict[str, tuple[str, ...]]:
    return {values.fold(name): entry.read(keys.CLASSES) for name, entry in receivers.entries().items()}


def _enforcement(enforce: Value) -> Enforcement | None:
    fix = "write nowhere, everywhere, or a map of `select` and `targets`"
    if not isinstance(enforce.value, dict):
        return Enforcement() if enforce.choice(*keys.TOP["enforce"].choices, fix=fix) == "everywhere" else None
    fields = {key: value.words() for key, value in enforce.fields(keys.ENFORCE).items()}
    if not fields or not all(fields.values()):
        enforce.refuse("has an empty part that could mean all or none", fix)
    return Enforcement(**fields)


def _budget(budget: Value, price: Price | None) -> int:
    size: int = budget.read(Key(lambda value: in_bytes(values.budget(value), price), MODEL_KEYS["scan_budget"].help))
    return size


def _totals(cost: Mapping[str, Value], price: Price | None) -> tuple[Total, ...]:
    owners = cost["owners"].entries() if "owners" in cost else {}
    holders = [*owners.items(), *([(None, cost["invocation"])] if "invocation" in cost else [])]
    totals = []
    for owner, entry in holders:
        fields = entry.fields(keys.TOTAL) or entry.refuse("sets no budget", "give it a scan_budget or a daily_budget")
        totals += [Total(owner, key, _budget(budget, price)) for key, budget in fields.items()]
    return tuple(totals)


def _layers(layers: Value) -> tuple[str, ...]:
    names = tuple(name.lower() for name in layers.words())
    if len(set(names)) < len(names) or any("/" in name or "," in name for name in names):
        layers.refuse("does not name each folder once", "list folder names, lowest first: [staging, marts]")
    return names


def _acknowledgement(entry: Value) -> Acknowledgement:
    fields = entry.fields(keys.ACKNOWLEDGEMENT)
    if missing := [key for key in keys.ACKNOWLEDGEMENT if key not in fields]:
        entry.refuse(f"has no {' and no '.join(missing)}", "give it the change's id, a reason and an owner")
    change, reason, owner = fields["change"], fields["reason"], fields["owner"]
    if not re.fullmatch(r"c[0-9a-f]{11}", change_id := values.scalar(change.value).lower()):
        change.refuse("is not the id of a change", "copy it from `weir diff`")
    if values.scalar(reason.value) == "WHY":
        reason.refuse("is the placeholder that `weir diff` prints", "say in a sentence why the change is acceptable")
    said = reason.read(keys.REASON)
    return Acknowledgement(change_id, said, values.owner(owner.value) or owner.refuse("names nobody", "name a team"))


def settings_of(policy_file: PolicyFile) -> dict[str, str]:
    """Each setting by its dotted name, without layout or comments. Acknowledgements are no settings."""
    found = {}
    pending: list[tuple[str, object]] = [("", load_yaml(policy_file.text or "", POLICY_NAME))]
    for name, value in pending:
        if isinstance(value, dict):
            pending += ((f"{name}.{values.fold(key)}".lstrip("."), inner) for key, inner in value.items())
        elif value is not None and name.partition(".")[0] not in ("acknowledge", "version"):
            found[name] = values.scalar(value) or json.dumps(value, default=str, sort_keys=True)
    return found


def _declaration(entry: Value) -> Declaration:
    fields = _fields(entry, keys.DECLARATION)
    if "select" not in fields or not fields["select"].words():
        entry.refuse("has no `select`", "say which models or sources it is about")
    selection = _selection(fields.pop("select"))
    columns = fields.pop("columns").entries() if "columns" in fields else {}
    declared = {name: _declared(value.fields(COLUMN_KEYS), COLUMN_KEYS, name) for name, value in columns.items()}
    return Declaration(selection, _declared(fields, keys.TABLE_KEYS, None), declared)


def _declared(fields: Mapping[str, Value], known: Mapping[str, Key], column: str | None) -> Declared:
    """As `meta` is read, except that here a mistake is refused."""
    for name, field in fields.items():
        for item in field.items() if name == "waive" else [field]:
            item.read(known[name])
    return read_meta({name: field.value for name, field in fields.items()}, known, column)
