"""weir.yml, validated strictly. It is plain YAML: no Jinja, and nothing from the environment."""

import json
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NoReturn

from msgspec import Struct

from dbt_weir.errors import InputError
from dbt_weir.project import values
from dbt_weir.project.artifacts import read_text
from dbt_weir.project.meta import COLUMN_KEYS, MODEL_KEYS, SOURCE_KEYS, Declared, Key, read_meta
from dbt_weir.project.money import Price, in_bytes
from dbt_weir.project.policy import Acknowledgement, Enforcement, Policy, Severity, Total

POLICY_NAME = "weir.yml"
MAX_POLICY_BYTES = 1_000_000
_MAX_DEPTH = 20
_MAX_VALUES = 100_000
_SECTIONS = ("version", "enforce", "unverified", "packages", "rules", "published", "layers", "lineage", "pii", "cost")
_MAY_BE_EMPTY = ("rules", "lineage", "pii", "cost", "gate", "declare", "declare.columns", "acknowledge")
_BUDGETS = ("scan_budget", "daily_budget", "full_refresh_budget")
_PRICE = Key(values.price, "write an amount, a currency and a size, such as `6.25 USD per TiB`")
_COST_SETTINGS = {
    "scan_price": _PRICE,
    "egress_price": _PRICE,
    "region": MODEL_KEYS["export_region"],
    "runs_per_day": MODEL_KEYS["runs_per_day"],
}
_TABLE_KEYS = {**MODEL_KEYS, **SOURCE_KEYS}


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
    text = read_text(path, MAX_POLICY_BYTES, f"name a {POLICY_NAME}, or run `weir init` to write one")
    return parse_policy(text, str(path))


def parse_policy(text: str, path: str = POLICY_NAME) -> PolicyFile:
    top = _Value(_load_yaml(text, path), path, "", 1).fields(
        (*_SECTIONS, "gate", "declare", "acknowledge", "custom_rules")
    )
    if "version" in top and values.scalar(top["version"].value) not in ("1", "1.0"):
        top["version"].refuse("is not a version that this release reads", "write `version: 1`, or upgrade dbt-weir")
    lineage = _section(top, "lineage", ("min_coverage",))
    privacy = _section(top, "pii", ("meta_keys", "tags", "names", "allow"))
    allow = _section(privacy, "allow", ("exposures", "regions"))
    pii = {key: value.words() for key, value in privacy.items() if key != "allow"}
    cost = _section(top, "cost", (*_BUDGETS, *_COST_SETTINGS, "owners", "invocation"))
    costs = {key: cost[key].read(reader) for key, reader in _COST_SETTINGS.items() if key in cost}
    price = costs.get("scan_price")
    enforce = _enforcement(top["enforce"]) if "enforce" in top else None
    gate = _section(top, "gate", ("select", "exclude", "stage"))
    policy = Policy(
        path=path,
        severities=_severities(top["rules"]) if "rules" in top else {},
        enforce=enforce,
        stop_unverified="unverified" in top and top["unverified"].choice("run", "stop") == "stop",
        always_stage="stage" in gate and gate["stage"].choice("auto", "always") == "always",
        min_coverage=_share(lineage["min_coverage"]) if lineage else None,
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
        govern_packages="packages" in top and top["packages"].choice("skip", "govern") == "govern",
        published=top["published"].selection() if "published" in top else None,
        gated=gate["select"].selection() if "select" in gate else None,
        ungated=gate["exclude"].selection() if "exclude" in gate else None,
        pii_keys=tuple(map(values.fold, pii.get("meta_keys", ()))),
        pii_tags=tuple(map(values.fold, pii.get("tags", ()))),
        budgets={key: _budget(cost[key], price) for key in _BUDGETS if key in cost},
        runs_per_day=costs.get("runs_per_day"),
        declarations=tuple(map(_declaration, top["declare"].items())) if "declare" in top else (),
    )


def _load_yaml(text: str, path: str) -> object:
    # Imported here because it costs more than reading a small manifest does.
    from ruamel.yaml import YAML
    from ruamel.yaml.constructor import DuplicateKeyError
    from ruamel.yaml.error import MarkedYAMLError, YAMLError

    # The library takes seconds to give up on a long run of open brackets.
    if re.search(rf"(?:[\[{{]\s*){{{_MAX_DEPTH + 1}}}", text):
        raise _too_deep(path)
    try:
        yaml = YAML()
        tree = yaml.compose(text)
        if tree is None:
            return None
        _check_extent(tree, path)
        return yaml.constructor.construct_document(tree)
    except MarkedYAMLError as error:
        place = f"{path}:{error.problem_mark.line + 1}" if error.problem_mark else path
        if isinstance(error, DuplicateKeyError):
            raise InputError(place, str(error.problem).partition(" with value")[0], "keep one of them") from None
        cure = "indent with spaces, and quote a value that starts with *, @ or {{"
        raise InputError(place, f"is not valid YAML: {error.problem}", cure) from None
    except RecursionError:
        raise _too_deep(path) from None
    # The library lets Python's own errors out, as for the date 2027-02-30.
    except (YAMLError, ValueError, TypeError, LookupError, AssertionError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(path, f"is not valid YAML: {cause}", "correct that value, or put it in quotes") from None


def _too_deep(path: str) -> InputError:
    return InputError(path, f"is nested more than {_MAX_DEPTH} levels deep", "check that it is the right file")


def _check_extent(tree: Any, path: str) -> None:
    """Measure the file with its aliases expanded: a few lines of them can stand for billions of values."""
    level, count = [tree], 0
    for _ in range(_MAX_DEPTH + 1):
        parents = [node.value for node in level if isinstance(node.value, list)]
        count += sum(map(len, parents))
        if count > _MAX_VALUES:
            raise InputError(path, f"holds more than {_MAX_VALUES:,} values", "declare more with each selector")
        level = [node for items in parents for item in items for node in (item if isinstance(item, tuple) else [item])]
    if level:
        raise _too_deep(path)


class _Value(Struct, frozen=True):
    """A value in the file, which knows where it stands."""

    value: Any
    path: str
    name: str
    line: int

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}"

    def refuse(self, cause: str, cure: str) -> NoReturn:
        shown = "empty" if self.value is None else values.show(self.value)
        subject = f"`{self.name}`" if self.name else "its content"
        raise InputError(self.place, f"{subject} is {shown}, which {cause}", cure)

    def _child(self, key: object, name: str) -> "_Value":
        # What a merge key brought in has no line of its own.
        line = (self.value.lc.data or {}).get(key, [self.line - 1])[0] + 1
        return _Value(self.value[key], self.path, name, line)

    def entries(self) -> dict[str, "_Value"]:
        if self.value is None:
            return {}
        if not isinstance(self.value, dict) or not hasattr(self.value, "lc"):
            self.refuse("is not a map", "write `key: value` lines")
        entries: dict[str, _Value] = {}
        seen: set[str] = set()
        for key in self.value:
            child = self._child(key, f"{self.name}.{key}".lstrip("."))
            if values.fold(key) in seen:
                raise InputError(child.place, f"found duplicate key {values.show(key)}", "keep one of them")
            seen.add(values.fold(key))
            entries[str(key)] = child
        return entries

    def fields(self, known: Collection[str]) -> dict[str, "_Value"]:
        """The entries under folded keys."""
        fields = {values.fold(key): child for key, child in self.entries().items()}
        for key, child in fields.items():
            if key not in known:
                meant = values.closest(key, known)
                cure = f"did you mean `{meant}`?" if meant else f"the keys here are {', '.join(known)}"
                raise InputError(child.place, f"unknown key `{child.name[:80]}`", cure)
            # A section's lines may all be commented out, but a setting with no value was forgotten.
            if child.value is None and values.fold(child.name) not in _MAY_BE_EMPTY:
                raise InputError(child.place, f"`{child.name}` has no value", "give it one, or remove the line")
        return {key: child for key, child in fields.items() if child.value is not None}

    def items(self) -> list["_Value"]:
        """A list's items. One value stands for a list of one."""
        if not isinstance(self.value, list) or not hasattr(self.value, "lc"):
            return [self]
        return [self._child(index, self.name) for index in range(len(self.value))]

    def words(self) -> tuple[str, ...]:
        for item in self.items():
            if not isinstance(item.value, str) or not item.value.strip():
                item.refuse("is not text", "put it in quotes, and write a selector's method as `tag:name`")
        return tuple(str(item.value).strip() for item in self.items())

    def selection(self) -> Selection:
        return Selection(self.words(), self.place)

    def choice(self, *choices: str, cure: str = "") -> str:
        word = values.fold(self.value) if isinstance(self.value, str) else None
        if word is None or word not in choices:
            self.refuse("is not one of its values", cure or f"write {', '.join(choices[:-1])} or {choices[-1]}")
        return word

    def read(self, key: Key) -> Any:
        try:
            return key.read(self.value)
        except ValueError as error:
            self.refuse(str(error), key.help)


def _section(top: Mapping[str, _Value], name: str, known: Collection[str]) -> dict[str, _Value]:
    return top[name].fields(known) if name in top else {}


def _severities(rules: _Value) -> dict[str, Severity]:
    entries = rules.entries().items()
    return {name.strip().lower(): Severity(value.choice("fail", "warn", "off")) for name, value in entries}


def _allowed(receivers: _Value) -> dict[str, tuple[str, ...]]:
    classes = Key(values.allowed_classes, "list classes such as `[name, email]`, or write `[]` or `all`")
    return {values.fold(name): entry.read(classes) for name, entry in receivers.entries().items()}


def _enforcement(enforce: _Value) -> Enforcement | None:
    cure = "write nowhere, everywhere, or a map of `select` and `targets`"
    if not isinstance(enforce.value, dict):
        return Enforcement() if enforce.choice("nowhere", "everywhere", cure=cure) == "everywhere" else None
    fields = {key: value.words() for key, value in enforce.fields(("select", "targets")).items()}
    if not fields or not all(fields.values()):
        enforce.refuse("has an empty part that could mean all or none", cure)
    return Enforcement(**fields)


def _budget(budget: _Value, price: Price | None) -> int:
    size: int = budget.read(Key(lambda value: in_bytes(values.budget(value), price), MODEL_KEYS["scan_budget"].help))
    return size


def _totals(cost: Mapping[str, _Value], price: Price | None) -> tuple[Total, ...]:
    owners = cost["owners"].entries() if "owners" in cost else {}
    holders = [*owners.items(), *([(None, cost["invocation"])] if "invocation" in cost else [])]
    totals = []
    for owner, entry in holders:
        fields = entry.fields(_BUDGETS[:2]) or entry.refuse("sets no budget", "give it a scan_budget or a daily_budget")
        totals += [Total(owner, key, _budget(budget, price)) for key, budget in fields.items()]
    return tuple(totals)


def _share(share: _Value) -> float:
    try:
        text = values.scalar(share.value)
        number = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        number = -1
    if not 0 <= number <= 1:
        share.refuse("is not a share from 0 to 1", "write it as 0.95 or 95%")
    return number


def _layers(layers: _Value) -> tuple[str, ...]:
    names = tuple(name.lower() for name in layers.words())
    if len(set(names)) < len(names) or any("/" in name or "," in name for name in names):
        layers.refuse("does not name each folder once", "list folder names, lowest first: [staging, marts]")
    return names


def _acknowledgement(entry: _Value) -> Acknowledgement:
    keys = ("change", "reason", "owner")
    fields = entry.fields(keys)
    if missing := [key for key in keys if key not in fields]:
        entry.refuse(f"has no {' and no '.join(missing)}", "give it the change's id, a reason and an owner")
    change, reason, owner = (fields[key] for key in keys)
    if not re.fullmatch(r"c[0-9a-f]{11}", change_id := values.scalar(change.value).lower()):
        change.refuse("is not the id of a change", "copy it from `weir diff`")
    if values.scalar(reason.value) == "WHY":
        reason.refuse("is the placeholder that `weir diff` prints", "say in a sentence why the change is acceptable")
    said = reason.read(Key(values.reason, "say in a sentence why the change is acceptable"))
    return Acknowledgement(change_id, said, values.owner(owner.value) or owner.refuse("names nobody", "name a team"))


def settings_of(policy_file: PolicyFile) -> dict[str, str]:
    """Each setting by its dotted name, without layout or comments. Acknowledgements are no settings."""
    found = {}
    pending: list[tuple[str, object]] = [("", _load_yaml(policy_file.text or "", POLICY_NAME))]
    for name, value in pending:
        if isinstance(value, dict):
            pending += ((f"{name}.{values.fold(key)}".lstrip("."), inner) for key, inner in value.items())
        elif value is not None and name.partition(".")[0] not in ("acknowledge", "version"):
            found[name] = values.scalar(value) or json.dumps(value, default=str, sort_keys=True)
    return found


def _declaration(entry: _Value) -> Declaration:
    fields = entry.fields(("select", *_TABLE_KEYS, "columns"))
    if "select" not in fields or not fields["select"].words():
        entry.refuse("has no `select`", "say which models or sources it is about")
    selection = fields.pop("select").selection()
    columns = fields.pop("columns").entries() if "columns" in fields else {}
    declared = {name: _declared(value.fields(COLUMN_KEYS), COLUMN_KEYS, name) for name, value in columns.items()}
    return Declaration(selection, _declared(fields, _TABLE_KEYS, None), declared)


def _declared(fields: Mapping[str, _Value], keys: Mapping[str, Key], column: str | None) -> Declared:
    """As `meta` is read, except that here a mistake is refused."""
    for name, field in fields.items():
        for item in field.items() if name == "waive" else [field]:
            item.read(keys[name])
    return read_meta({name: field.value for name, field in fields.items()}, keys, column)
