"""What the passes need to know about one warehouse's SQL. Each engine in warehouses/ fills this in."""

from collections.abc import Mapping
from enum import Enum

from msgspec import Struct

from dbt_weir.sql.pruning import UNDOCUMENTED, Pruning


class Fold(Enum):
    """What becomes of the letter case of a name that is not quoted."""

    KEEP = "keep"
    LOWER = "lower"
    UPPER = "upper"


class ByValue(Enum):
    """Which tables have a partition for each value of their columns, as in Hive's folders, and not for a range."""

    UNTRANSFORMED = "those whose partition keys have no transform"
    FILES = "those that are files"
    WILDCARDS = "wildcard tables, which declare no partitioning"


class Types(Struct, frozen=True, kw_only=True):
    # Maps the names that mean the same type on this warehouse to the one name that weir compares by.
    aliases: Mapping[str, str] = {}
    # How this warehouse spells each canonical type, for messages.
    spellings: Mapping[str, str] = {}
    # Result types by sqlglot's key for the function, or by a key such as "sum:bigint". "?" means not known.
    returns: Mapping[str, str] = {}
    integer_literal: str = "int"
    decimal_literals: bool = False
    # Whether dbt tells decimal(18,2) from decimal(18,3) when it enforces a contract here.
    compares_precision: bool = False
    # Whether a struct's fields may be in another order than the contract's. Elsewhere they are matched by position.
    fields_by_name: bool = False
    # Whether a date minus an interval, or a truncated date, is a timestamp.
    arithmetic_gives_timestamps: bool = False
    # What "array" and "struct" are called where their members have no types of their own.
    untyped: Mapping[str, str] = {}


class Dialect(Struct, frozen=True, kw_only=True):
    # sqlglot's name for it.
    name: str
    fold: Fold = Fold.KEEP
    # A select list may use an alias that it has just defined.
    lateral_aliases: bool = False
    # A bare table alias is the whole row, as a struct.
    whole_rows: bool = False
    # Where a table alias and a column share a name, the alias wins.
    alias_hides_column: bool = False
    # `*` lists a join's USING columns first. Otherwise they keep their place in the left table.
    using_first: bool = True
    # A second output column named `id` becomes `id_1`.
    renames_duplicates: bool = False
    # `amount::text` and `lower(name)` are named `amount` and `lower`.
    names_by_function: bool = False
    # UNNEST of an array of structs has one column per field, not one that holds the struct.
    unnest_spreads_structs: bool = False
    # Columns that every table has, and that `*` leaves out.
    pseudo_columns: frozenset[str] = frozenset()
    # The schemas and prefixes under which the warehouse keeps functions of its own.
    function_schemas: frozenset[str] = frozenset({"pg_catalog", "snowflake", "system", "builtin"})
    types: Types = Types()
    by_value: ByValue = ByValue.UNTRANSFORMED
    pruning: Pruning = Pruning(unsure=UNDOCUMENTED)

    def spell(self, name: str, quoted: bool = False) -> str:
        """Return the name that the warehouse gives to a column that is written this way."""
        if quoted or self.fold is Fold.KEEP:
            return name
        return name.upper() if self.fold is Fold.UPPER else name.lower()
