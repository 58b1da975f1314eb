"""Writes the table in docs/adapters.md from the facts in warehouses/. Run it with Python to update that page."""

from pathlib import Path

from dbt_weir.warehouses.engine import Operation
from dbt_weir.warehouses.registry import engine_for
from dbt_weir.warehouses.strategies import TABLE_NAME, Inserts, Replaces

PAGE = Path(__file__).parents[2] / "docs/adapters.md"
HEADER = "| Adapter | Subject | What weir knows | Verified by |"
SQL, ENGINE, DOCS = "adapter's own SQL", "real engine", "vendor's docs only"
# How each engine's pruning rules and dry run were verified.
VERIFIED = {
    "athena": DOCS,
    "bigquery": DOCS,
    "databricks": DOCS,
    "duckdb": ENGINE,
    "postgres": ENGINE,
    "redshift": DOCS,
    "snowflake": DOCS,
    "spark": DOCS,
    "trino": ENGINE,
}


def _either(keys):
    return " or ".join(f"`{key}`" for key in keys)


def _sentences(effect):
    if effect.replaces is Replaces.NOTHING:
        yield "Deletes nothing, and appends all rows."
        return
    verb = "Updates" if effect.merges else "Replaces"
    yield f"{verb} {effect.replaces.value}."
    if effect.inserts is not Inserts.ALL:
        yield f"Inserts {'' if effect.inserts is Inserts.CHECKED else 'only '}{effect.inserts.value}."
    if effect.key_config != "unique_key":
        yield f"The key is `{effect.key_config}`."
    if effect.null_safe:
        yield "A NULL key matches a NULL."
    if effect.deletes_unmatched:
        yield "Deletes every other row."
    if effect.accumulates:
        yield "Adds to the stored values."
    if effect.predicate_config:
        yield f"Reads {_either(effect.predicate_config)}{_aliases(effect)}."


def _aliases(effect):
    if effect.destination is None:
        return ", which do not limit what it replaces"
    if effect.destination == TABLE_NAME:
        return ", where the table has no alias"
    new_rows = f" and the new rows are `{effect.source}`" if effect.source else ""
    renamed = f", unless {_either(effect.alias_config)} is set" if effect.alias_config else ""
    return f", where the table is `{effect.destination}`{new_rows}{renamed}"


def _rows(adapter):
    warehouse = engine_for(adapter)
    yield "Default strategy", f"`{warehouse.strategies.default}`", SQL
    named = set()
    for row in warehouse.strategies.rows:
        when = f" with {row.when.words}" if row.when else " otherwise" * (row.name in named)
        named.add(row.name)
        facts = " ".join(_sentences(row.effect))
        if row.effect.older:
            facts += " **On a cluster before Runtime 17.1:** " + " ".join(_sentences(row.effect.older))
        yield f"`{row.name}`{when}", facts, f"{SQL}; the failure by {DOCS}" if "fails" in facts else SQL
    keys = _either(warehouse.partition_config) or "None, so use `meta.partition_by`."
    # A native DuckDB table has no partitions, so no SQL shows these keys.
    yield "Partition config", keys, f"{ENGINE}, as the order of the rows" if adapter == "duckdb" else SQL
    pruning = f"{ENGINE} for some forms, and otherwise {DOCS}" if adapter == "trino" else VERIFIED[adapter]
    yield "Pruning", "[Which filters prune](partitions.md#what-prunes)", pruning
    if warehouse.can(Operation.DRY_RUN):
        yield "Dry run", "[How a run is sized](cost.md)", ENGINE if adapter == "spark" else VERIFIED[adapter]


def current_page():
    """Return the page with its table, which ends it, written anew."""
    rows = (f"| {engine_for(name).title} | {' | '.join(row)} |" for name in VERIFIED for row in _rows(name))
    introduction = PAGE.read_text(encoding="utf-8").partition(HEADER)[0]
    return introduction + "\n".join((HEADER, "|---|---|---|---|", *rows, ""))


if __name__ == "__main__":
    PAGE.write_text(current_page(), encoding="utf-8")
