"""A dbt project as the checks see it: typed, immutable, and the same for every manifest version and adapter."""

from collections.abc import Mapping
from datetime import date, datetime, timedelta
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from dbt_weir.project.artifacts import Macro
from dbt_weir.project.data_tests import RowKeys, StoredFailures
from dbt_weir.project.deployments import Deployment
from dbt_weir.project.experiments.events import Taxonomy
from dbt_weir.project.hints import Hints
from dbt_weir.project.policy import Policy, Total, Waiver
from dbt_weir.project.topics import Topic
from dbt_weir.warehouses.connection import Estimate
from dbt_weir.warehouses.strategies import STANDARD, Effect, Replaces

if TYPE_CHECKING:
    from dbt_weir.project.experiments.declared import Experiment


class Kind(Enum):
    MODEL = "model"
    SNAPSHOT = "snapshot"
    SEED = "seed"
    SOURCE = "source"


_WITH_A_QUERY = (Kind.MODEL, Kind.SNAPSHOT)


class ExtraColumns(Enum):
    ALLOW = "allow"
    WARN = "warn"
    FAIL = "fail"


class Compatibility(Enum):
    """Whom a published model's changes must not hurt: existing readers, new readers of old rows, or both."""

    BACKWARD = "backward"
    FORWARD = "forward"
    FULL = "full"


class Erasure(Enum):
    """How a person is erased from a table."""

    DELETE = "delete"
    # The personal columns are overwritten, and the row is kept.
    PSEUDONYMISE = "pseudonymise"
    # The person's key is destroyed in a key table, and the encrypted values stay.
    SHRED = "shred"


class SignalScan(Enum):
    """How much of its table a model lets weir read after a run."""

    NONE = "none"
    WINDOW = "window"
    TABLE = "table"


class Column(Struct, frozen=True, gc=False):
    """What the project declares about a column. The name of a struct's field is dotted: `contact.email`."""

    name: str
    data_type: str | None = None
    # The class of personal data, or "personal" where the tag gives none.
    pii: str | None = None
    # It declares `pii: false`, which silences pii/suspected and nothing else.
    not_pii: bool = False
    declassify: str | None = None
    # Proved by a constraint, or by a not_null test of severity error with no `where`.
    not_null: bool = False
    # The kind of person whose id it holds, such as "customer".
    subject: str | None = None
    # For such a key: whether the row is that person's own, or only refers to them. None if it does not say.
    owns_row: bool | None = None
    # For a personal column: the keys of the people whom it is about, if that is not the row's owner.
    pii_of: tuple[str, ...] = ()
    # Its value is not known yet when a prediction is made, so no feature may derive from it.
    known_after_outcome: bool = False


class Observed(Struct, frozen=True):
    """A relation's columns as the warehouse reported them, in order, with their type names."""

    columns: tuple[tuple[str, str], ...]
    # True if a dbt command that ran the plugin saw them. Otherwise they come from catalog.json, which may be stale.
    live: bool = False


class PartitionKey(Struct, frozen=True):
    column: str
    # Iceberg's transform, or BigQuery's granularity, in lower case: "day", "month", "bucket", ...
    transform: str | None = None


class Code(Struct, frozen=True):
    """A model's compiled SQL. An incremental model has two branches; they are equal if it never branches."""

    # What an ordinary run executes. None if nothing is compiled, or only the full refresh is shown.
    ordinary: str | None = None
    # An incremental model's first build. None for other models, and where it is not shown.
    full_refresh: str | None = None
    # Why a branch is missing, where that is known: dbt's error when it was compiled.
    error: str | None = None


class Incremental(Struct, frozen=True):
    # The strategy that dbt will run, with the adapter's default filled in: "merge", "append", "delete+insert", ...
    strategy: str
    unique_key: tuple[str, ...] = ()
    # `incremental_predicates`, as they are written. The effect says what they call the table.
    predicates: tuple[str, ...] = ()
    # What this strategy does on this adapter, if warehouses/ knows a strategy of this name.
    adapter_effect: Effect | None = None

    @property
    def effect(self) -> Effect | None:
        """What a run does to the table, or None if that is not known. A project may define its own strategy."""
        return self.adapter_effect or STANDARD.effect(self.strategy, {"unique_key": self.unique_key})

    @property
    def is_known(self) -> bool:
        return self.effect is not None

    @property
    def matches_rows(self) -> bool:
        """Whether a run looks up its new rows in the table by their key."""
        return self.effect is not None and self.effect.replaces is Replaces.KEY and bool(self.unique_key)


class Snapshot(Struct, frozen=True):
    unique_key: tuple[str, ...]
    updated_at: str | None
    # The columns that dbt adds: the row's id, its three times, and the deletion flag if there is one.
    columns: tuple[str, ...]


class Cost(Struct, frozen=True):
    """The dry runs of a model's current definition."""

    target: str
    measured_at: datetime
    ordinary: Estimate | None = None
    full_refresh: Estimate | None = None
    # The total for its data tests, as of the last weir_check.
    tests: Estimate | None = None


class Run(Struct, frozen=True):
    """The bytes of one run that succeeded: as estimated before it, and as the engine reported them."""

    at: datetime
    target: str
    full_refresh: bool
    estimate: int | None
    actual: int | None


class Mistake(Struct, frozen=True):
    """A declaration in `meta` that weir cannot use."""

    message: str
    help: str
    # The key is close to one of ours, or may be another tool's. Otherwise it is ours and its value is unreadable.
    near_miss: bool = False
    column: str | None = None
    # The key whose value is unreadable.
    key: str = ""


class Hooks(Struct, frozen=True, gc=False):
    """The SQL that dbt runs around a model's query, as it is written, with its Jinja."""

    # Runs before the query, in the same script.
    sql_header: str | None = None
    pre: tuple[str, ...] = ()
    post: tuple[str, ...] = ()


class Budgets(Struct, frozen=True, gc=False):
    """The most bytes that a model may scan, from its `meta` or from the defaults in weir.yml."""

    scan_budget: int | None = None
    full_refresh_budget: int | None = None
    daily_budget: int | None = None
    runs_per_day: float | None = None


class Privacy(Struct, frozen=True, gc=False):
    """How long a table keeps its rows, how a person is erased from it, and where its data is copied."""

    retention: str | None = None
    retention_column: str | None = None
    legal_hold: str | None = None
    # As declared on this table. analysis/subjects.py works out what it inherits.
    erasure: Erasure | None = None
    key_table: str | None = None
    stored_failures: tuple[StoredFailures, ...] = ()
    # The region to which the model itself is written, if it declares one.
    export_region: str | None = None
    # Each reader that takes its data out of the warehouse's region, with the region that it goes to.
    exports: tuple[tuple[str, str], ...] = ()


class Monitoring(Struct, frozen=True, gc=False):
    """What weir keeps and measures after each run of a model."""

    keep_releases: int = 0
    stall_after: timedelta | None = None
    # None leaves it to the engine's default.
    signal_scan: SignalScan | None = None


class TrainingColumns(Struct, frozen=True, gc=False):
    """The columns that make a model a training set."""

    label: tuple[str, ...] = ()
    features: tuple[str, ...] = ()


class Node(Struct, frozen=True, kw_only=True):
    id: str
    kind: Kind
    # As a user selects it: `orders`, `orders.v2`, and `raw.orders` for a source.
    name: str
    package: str = ""
    # False for an installed package, unless the policy governs packages.
    governed: bool = True
    # Whether it comes from a package and not from the root project.
    installed: bool = False
    # Whether weir.yml's `enforce` selects it. The policy's targets must match too.
    enforced: bool = False
    version: str | None = None
    # A model's "private", "protected" or "public".
    access: str | None = None
    group: str | None = None
    fqn: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    # All of its `meta`, under keys in lower case.
    meta: Mapping[str, object] = {}
    # The file that the user wrote, and the YAML file that describes it, from the project's folder.
    path: str = ""
    yaml_path: str | None = None
    # How compiled SQL spells it: dbt's relation_name first, then any deferred or other state's spelling.
    relations: tuple[str, ...] = ()
    # The models, snapshots, seeds and sources that it depends on. All are in the project.
    parents: tuple[str, ...] = ()

    # "table", "view", "incremental", "ephemeral", "snapshot", "seed", a custom name, or "" for a source.
    materialized: str = ""
    python: bool = False
    raw_code: str = ""
    code: Code = Code()
    incremental: Incremental | None = None
    snapshot: Snapshot | None = None
    event_time: str | None = None
    hooks: Hooks = Hooks()

    columns: tuple[Column, ...] = ()
    observed: Observed | None = None
    # The columns of this definition's query, as the warehouse described them without running it.
    described: tuple[tuple[str, str], ...] | None = None
    partition_by: tuple[PartitionKey, ...] = ()
    # BigQuery's require_partition_filter: the warehouse refuses a query that has none.
    requires_partition_filter: bool = False

    # Why it is published ("is public", "is a mart", "feeds the exposure x"), or None.
    published: str | None = None
    contract_enforced: bool = False
    compatibility: Compatibility = Compatibility.BACKWARD
    # Why it is retired, or "retired" where no reason is given. None for a model in service.
    retired: str | None = None
    # Whether the publication gate is for it. It applies only where weir enforces.
    gated: bool = False
    monitoring: Monitoring = Monitoring()
    # The index in the policy's layers, or None if it lies in none.
    layer: int | None = None
    pin_schema: bool = False
    topic: Topic | None = None
    extra_columns: ExtraColumns = ExtraColumns.WARN
    owner: str | None = None
    grain: tuple[str, ...] = ()
    row_keys: RowKeys = RowKeys()
    audit_columns: tuple[str, ...] = ()
    taxonomy: Taxonomy | None = None
    ml: TrainingColumns = TrainingColumns()
    budgets: Budgets = Budgets()
    # The shared budgets that it counts toward.
    totals: tuple[Total, ...] = ()
    cost: Cost | None = None
    # Its earlier runs, oldest first, including those of earlier definitions.
    history: tuple[Run, ...] = ()
    # Its table's size in catalog.json.
    stored_bytes: int | None = None
    hints: Hints = Hints()
    privacy: Privacy = Privacy()
    waivers: tuple[Waiver, ...] = ()
    mistakes: tuple[Mistake, ...] = ()
    # The settings and arguments of its tests that the manifest shows to come from a var or the environment.
    movable_tests: tuple[str, ...] = ()

    @property
    def base_name(self) -> str:
        """`orders` for `orders.v2`."""
        return self.name.removesuffix(f".v{self.version}") if self.version else self.name

    def is_called(self, name: str) -> bool:
        """Whether this is the node's name, in any letter case, with or without its version."""
        return name.lower() in (self.name.lower(), self.base_name.lower())

    @property
    def public(self) -> bool:
        return self.access == "public"

    @property
    def has_query(self) -> bool:
        return self.kind in _WITH_A_QUERY

    @property
    def is_recorded(self) -> bool:
        """Whether its releases and signals are recorded, where weir enforces."""
        is_watched = self.monitoring.stall_after or self.monitoring.signal_scan not in (None, SignalScan.NONE)
        return bool(self.gated or self.monitoring.keep_releases or is_watched)

    @property
    def has_table(self) -> bool:
        """Whether dbt builds a table, a view or a file from its query."""
        return self.has_query and self.materialized != "ephemeral"

    @property
    def is_inlined(self) -> bool:
        """Whether it stores nothing, so that its readers scan its parents."""
        return self.materialized in ("view", "ephemeral")


class Exposure(Struct, frozen=True):
    id: str
    name: str
    owner: str | None
    parents: tuple[str, ...]
    # The columns that its `reads` lists, by parent. It reads every column of any other parent.
    reads: Mapping[str, tuple[str, ...]] = {}
    # What is wrong with `reads`. Each text completes a sentence that starts with the exposure's name.
    mistakes: tuple[str, ...] = ()
    region: str | None = None
    # Whether its `type` in dbt is `ml`.
    is_ml: bool = False
    deployment: Deployment | None = None


# Follows the path of a seed in `FileCheck.not_compared`.
TOO_LARGE = ", which is too large for dbt to hash"


class FileCheck(Struct, frozen=True):
    """How a manifest compares with the files of its project."""

    manifest: Path
    # The project's folder. None where the manifest came without it.
    root: Path | None = None
    # The files that were edited, added or deleted since dbt wrote the manifest.
    changed: tuple[str, ...] = ()
    # What could have changed unseen, in words.
    not_compared: tuple[str, ...] = ()


class StateMatches(Struct, frozen=True):
    """What dbt's `state:` selectors match, among all resources: tests, functions and exposures too."""

    # By the selector's value, such as "modified.body".
    matching: Mapping[str, frozenset[str]]
    parents: Mapping[str, tuple[str, ...]]


class Project(Struct, frozen=True, kw_only=True):
    name: str
    adapter: str
    # Every enabled model, snapshot, seed and source, parents before children.
    nodes: Mapping[str, Node]
    exposures: tuple[Exposure, ...] = ()
    experiments: tuple["Experiment", ...] = ()
    policy: Policy
    # The day against which waivers expire.
    today: date
    # The folder that holds dbt_project.yml, if it is available, and the one that holds the manifest.
    root: Path | None = None
    target_path: Path | None = None
    # The relations that no node owned at the last weir_check. None if that was never asked.
    orphans: tuple[str, ...] | None = None
    # The names, in lower case, of the functions that it defines and that read no table.
    closed_functions: frozenset[str] = frozenset()
    # How the manifest compares with the files. None inside dbt, which has just parsed them.
    files: FileCheck | None = None
    macros: Mapping[str, Macro] = {}
    # None unless the command selects by comparing with another state.
    state_matches: StateMatches | None = None

    @property
    def subjects(self) -> list[str]:
        """The kinds of person that its columns declare as their `subject`, sorted."""
        return sorted({column.subject for node in self.nodes.values() for column in node.columns if column.subject})

    @property
    def stale_files(self) -> FileCheck | None:
        """The comparison with the project's files, if any of them has changed since the manifest was written."""
        return self.files if self.files and self.files.changed else None

    @property
    def is_stale(self) -> bool:
        return self.stale_files is not None
