"""The project's policy, as the checks read it. policy_settings.py has the keys of weir.yml that it comes from."""

from collections.abc import Mapping
from datetime import date, timedelta
from enum import Enum
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from dbt_weir.project.baseline import Baseline
from dbt_weir.project.money import Price


class Severity(Enum):
    FAIL = "fail"
    WARN = "warn"
    OFF = "off"


class Waiver(Struct, frozen=True):
    # The name of a rule, or of a whole check.
    rule: str
    reason: str
    owner: str
    until: date
    column: str | None = None


class Acknowledgement(Struct, frozen=True):
    # The id that `weir diff` gives the change.
    change: str
    reason: str
    owner: str


class Enforcement(Struct, frozen=True):
    """Where findings stop a model in `dbt build`. Empty selectors or targets mean all of them."""

    select: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()


class Total(Struct, frozen=True):
    """A budget that models share: those of one owner, or with no owner all of them."""

    owner: str | None
    # "scan_budget" or "daily_budget".
    key: str
    limit: int

    @property
    def name(self) -> str:
        return f"the {self.key} of {self.owner}" if self.owner else f"the invocation's {self.key}"


class ProjectEntry(Struct, frozen=True):
    """Where another dbt project's manifest is, as weir.yml writes it, and how old a copy of it may be."""

    manifest: Path
    max_age: timedelta = timedelta(days=30)


class ProjectProblem(Struct, frozen=True):
    """Why weir cannot rely on what it has of another project."""

    name: str
    cause: str
    fix: str
    # False where its manifest is sound, and only looks like that of the wrong target.
    blocking: bool = True

    @property
    def message(self) -> str:
        return f"the project {self.name} {'is not verified' if self.blocking else 'is not joined'}: {self.cause}"


class Policy(Struct, frozen=True, kw_only=True):
    # The file that it was read from. None where the project has none.
    path: str | None = None
    # By rule, or by check. A rule's own entry wins.
    severities: Mapping[str, Severity] = {}
    # Where findings stop a model. None means nowhere.
    enforce: Enforcement | None = None
    stop_unverified: bool = False
    # Whether the gate stages each model, even on a warehouse where it does not do so by default.
    always_stage: bool = False
    # The share of each model's columns that must resolve. None where weir.yml sets none.
    min_coverage: float | None = None
    # Folder names, lowest first. `layers_declared` is False where these are only the default.
    layers: tuple[str, ...] = ("staging", "intermediate", "marts")
    layers_declared: bool = False
    # Whether weir.yml lists the published models, in place of the default.
    published_declared: bool = False
    # Column names, beyond the built-in ones, that look personal.
    pii_names: tuple[str, ...] = ()
    # The classes of personal data that each may receive, by folded name. `*` is any other, and the class `all` is any.
    allowed_by_exposure: Mapping[str, tuple[str, ...]] = {}
    allowed_by_region: Mapping[str, tuple[str, ...]] = {}
    scan_price: Price | None = None
    egress_price: Price | None = None
    # Where the warehouse is.
    region: str | None = None
    totals: tuple[Total, ...] = ()
    acknowledgements: tuple[Acknowledgement, ...] = ()
    # Python files that hold the team's own rules.
    custom_rules: tuple[Path, ...] = ()
    # It is read from its own file, beside weir.yml.
    baseline: Baseline = Baseline()
    # The other dbt projects, by name.
    projects: Mapping[str, ProjectEntry] = {}

    def other_projects(self) -> dict[str, ProjectEntry]:
        """Return `projects` with whole paths. A policy that has no file starts them at the current folder."""
        file = Path(self.path or "")
        folder = file.parent.absolute() if file.is_file() else Path.cwd()
        return {name: replace(each, manifest=folder / each.manifest) for name, each in self.projects.items()}
