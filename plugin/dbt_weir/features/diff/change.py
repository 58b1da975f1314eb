"""A change, as a typed value."""

from enum import Enum

from msgspec import Struct

from dbt_weir.project.definitions import digest


class Grade(Enum):
    COMPATIBLE = "compatible"
    CONDITIONAL = "conditional"
    BREAKING = "breaking"


COMPATIBLE, CONDITIONAL, BREAKING = Grade


class What(Enum):
    COLUMN_ADDED = "column-added"
    COLUMN_REMOVED = "column-removed"
    COLUMN_RENAMED = "column-renamed"
    COLUMN_RETYPED = "column-retyped"
    CAST_ADDED = "cast-added"
    LOGIC = "logic"
    ROWS = "rows"
    ORDER = "order"
    UNANALYSED = "unanalysed"
    GRAIN = "grain"
    PARTITIONING = "partitioning"
    MATERIALIZATION = "materialization"
    LOCATION = "location"
    ACCESS = "access"
    CONTRACT = "contract"
    CONFIG = "config"
    ADDED = "added"
    DELETED = "deleted"
    RETIRED = "retired"
    DEPRECATION = "deprecation"
    VERSION = "version"
    DESTINATION = "destination"
    RETIRED_CONSUMER = "retired-consumer"
    METRIC = "metric"
    FUNCTION = "function"
    EVENT = "event"
    TEST = "test"
    FRESHNESS = "freshness"
    EXTRA_COLUMNS = "extra-columns"
    BUDGET = "budget"
    COLUMN_TAG = "column-tag"
    PII_TAG = "pii-tag"
    PII_EXPOSED = "pii-exposed"
    WAIVER = "waiver"
    POLICY = "policy"


class Step(Enum):
    FULL_REFRESH = "full-refresh"
    BACKFILL = "backfill"
    MIGRATION = "migration"


class Effect(Struct, frozen=True):
    """Where the search for affected consumers starts."""

    # In lower case.
    columns: frozenset[str] = frozenset()
    # Everything that reads the node.
    rows: bool = False
    # What the readers compute may change, so their own readers are affected too.
    spreads: bool = True
    # The readers are those of the base, since the head has lost what they read.
    in_base: bool = False


NOTHING = Effect()
EVERY_ROW = Effect(rows=True)
DIRECT_READERS = Effect(rows=True, spreads=False)


def of_columns(*names: str, spreads: bool = True, in_base: bool = False) -> Effect:
    return Effect(frozenset(name.lower() for name in names), spreads=spreads, in_base=in_base)


class Change(Struct, frozen=True):
    # Empty for a change to the whole project.
    node: str
    what: What
    grade: Grade
    # Follows the name of the node, or of its column.
    message: str
    column: str | None = None
    effect: Effect = NOTHING
    # Tells it from any other change, in place of the message, which may name a schema or leave details out.
    identity: object = None
    # What must be done to the node itself.
    step: Step | None = None
    # Its own SQL is as it was: the change came down from a parent.
    inherited: bool = False
    # It is a difference between this new version of a model and that earlier one.
    follows: str | None = None
    # The models that take a rename in, so that their own readers see none of it.
    absorbed_by: tuple[str, ...] = ()
    # It weakens the policy or a protection, so the change's own files cannot approve it.
    loosens: bool = False
    # It only asks more of the project, which needs no approval.
    tightens: bool = False
    # The file that holds it, where it belongs to no node.
    path: str | None = None

    # Unique ids: all that must be looked at again, and what cannot work any more.
    affected: tuple[str, ...] = ()
    broken: tuple[str, ...] = ()

    @property
    def id(self) -> str:
        """It starts with a letter, so that YAML never reads it as a number."""
        return "c" + digest(self.node, self.what, (self.column or "").lower(), self.identity or self.message)[:11]


def of_policy(
    node: str,
    what: What,
    message: str,
    loosens: bool,
    column: str | None = None,
    identity: object = None,
    path: str | None = None,
) -> Change:
    """A change to what the project asks of itself. It is compatible unless it loosens that."""
    grade = CONDITIONAL if loosens else COMPATIBLE
    return Change(node, what, grade, message, column, identity=identity, loosens=loosens, path=path)


class Gap(Struct, frozen=True):
    """Something that could have changed unseen. Nothing says that it did."""

    node: str
    message: str
    help: str
