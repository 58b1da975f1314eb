"""The keys of weir.yml. The parser and the JSON Schema both read these tables."""

from collections.abc import Mapping

from msgspec import Struct

from dbt_weir.project import values
from dbt_weir.project.meta import COLUMN_KEYS, MODEL_KEYS, SOURCE_KEYS, Key
from dbt_weir.project.policy import Severity


class Setting(Struct, frozen=True):
    """What a key means and holds. With nothing more said, it holds one text or a list of them."""

    about: str
    choices: tuple[str, ...] = ()
    # One value, and its reader.
    value: Key | None = None
    # A map with these keys.
    fields: Mapping[str, "Setting"] = {}
    required: tuple[str, ...] = ()
    # A map from names that the user chooses.
    each: "Setting | None" = None
    # Whether a list of such maps may stand in place of one.
    repeats: bool = False
    may_be_empty: bool = False


def _from_meta(keys: Mapping[str, Key]) -> dict[str, Setting]:
    return {name: Setting(f"As `{name}` in `meta`.", value=key) for name, key in keys.items()}


_PRICE = Key(values.price, "write an amount, a currency and a size, such as `6.25 USD per TiB`")
_SIZE = MODEL_KEYS["scan_budget"]
CLASSES = Key(values.allowed_classes, "list classes such as `[name, email]`, or write `[]` or `all`")
REASON = Key(values.reason, "say in a sentence why the change is acceptable")
SHARE = Key(values.share, "write it as 0.95 or 95%")
VERSION = Key(values.policy_version, "write `version: 1`, or upgrade dbt-weir")
TABLE_KEYS = {**MODEL_KEYS, **SOURCE_KEYS}

SEVERITY = Setting("A severity.", tuple(severity.value for severity in Severity))
ENFORCE = {
    "select": Setting("Selectors for the models that findings stop."),
    "targets": Setting("The dbt targets on which findings stop a model."),
}
LINEAGE = {"min_coverage": Setting("The share of each model's columns that must resolve.", value=SHARE)}
_RECEIVER = Setting("The classes of personal data that it may receive.", value=CLASSES)
ALLOW = {
    "exposures": Setting("What each exposure may receive. `*` is any other.", each=_RECEIVER),
    "regions": Setting("What each region may receive. `*` is any other.", each=_RECEIVER),
}
PII = {
    "meta_keys": Setting("More column `meta` keys that mean personal data."),
    "tags": Setting("More column tags that mean personal data."),
    "names": Setting("More column names that look personal."),
    "allow": Setting("Who may receive which classes of personal data.", fields=ALLOW),
}
TOTAL = {
    "scan_budget": Setting("The most that one run of all these models may read.", value=_SIZE),
    "daily_budget": Setting("The most that all these models may read in a day.", value=_SIZE),
}
BUDGETS = {
    "scan_budget": Setting("The budget for one run of each model that stores data and sets none.", value=_SIZE),
    "daily_budget": Setting("The budget for a day of each model that stores data and sets none.", value=_SIZE),
    "full_refresh_budget": Setting("The budget for a rebuild of each incremental model that sets none.", value=_SIZE),
}
COST = {
    **BUDGETS,
    "scan_price": Setting("The price of reading data, which lets a budget be money.", value=_PRICE),
    "egress_price": Setting("The price of taking data out of the warehouse's region.", value=_PRICE),
    "region": Setting("Where the warehouse is.", value=MODEL_KEYS["export_region"]),
    "runs_per_day": Setting("How often a model runs, unless it says.", value=MODEL_KEYS["runs_per_day"]),
    "owners": Setting("Budgets that each owner's models share.", each=Setting("An owner's budgets.", fields=TOTAL)),
    "invocation": Setting("Budgets that all models share.", fields=TOTAL),
}
# The budgets are left out, since a price must be read before them.
COST_VALUES = {name: setting.value for name, setting in COST.items() if setting.value and name not in BUDGETS}
GATE = {
    "select": Setting("Selectors for the models that are tested before publication. The default is the published."),
    "exclude": Setting("Selectors for the models that are not."),
    "stage": Setting("`always` stages each model that can be staged, on any warehouse.", ("auto", "always")),
}
DECLARATION = {
    "select": Setting("Selectors for the models and sources that this is about."),
    **_from_meta(TABLE_KEYS),
    "columns": Setting(
        "Declarations by column.", each=Setting("A column.", fields=_from_meta(COLUMN_KEYS)), may_be_empty=True
    ),
}
ACKNOWLEDGEMENT = {
    "change": Setting("The id of the change.", value=Key(values.scalar, "copy it from `weir diff`")),
    "reason": Setting("Why it may go ahead.", value=REASON),
    "owner": Setting("Who has looked at it.", value=MODEL_KEYS["owner"]),
}
TOP = {
    "version": Setting("The version of this format.", value=VERSION),
    "enforce": Setting("Where findings stop a model in `dbt build`.", ("nowhere", "everywhere"), fields=ENFORCE),
    "unverified": Setting("Whether an enforced model that could not be checked runs or stops.", ("run", "stop")),
    "packages": Setting("Installed packages are analysed. `govern` blames them too.", ("skip", "govern")),
    "rules": Setting("Severities, by rule or by check. A rule's own entry wins.", each=SEVERITY, may_be_empty=True),
    "published": Setting("Selectors for the published models, in place of: public, a mart, or feeding an exposure."),
    "layers": Setting("Folder names, lowest first."),
    "lineage": Setting("How much of the lineage must be known.", fields=LINEAGE, may_be_empty=True),
    "pii": Setting("What counts as personal data, and where it may go.", fields=PII, may_be_empty=True),
    "cost": Setting("Default budgets, shared budgets and prices.", fields=COST, may_be_empty=True),
    "gate": Setting("The publication gate.", fields=GATE, may_be_empty=True),
    "declare": Setting(
        "`meta` keys by selector, for models and sources that you cannot edit.",
        fields=DECLARATION,
        required=("select",),
        repeats=True,
        may_be_empty=True,
    ),
    "acknowledge": Setting(
        "Changes that someone has looked at.",
        fields=ACKNOWLEDGEMENT,
        required=tuple(ACKNOWLEDGEMENT),
        repeats=True,
        may_be_empty=True,
    ),
    "custom_rules": Setting("Python files with your own rules, from this file's folder."),
}
