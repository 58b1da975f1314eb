"""The strategies in warehouses/ are what the real adapters write."""

import re
from itertools import product

import pytest

from dbt_weir.project.nodes import read_incremental
from dbt_weir.warehouses.registry import engine_for
from dbt_weir.warehouses.strategies import Inserts
from sent_sql import PREDICATES, Seen, seen_in

BATCHED = {"event_time": "dt", "batch_size": "day"}
KEYS = ({}, {"unique_key": "id"}, {"unique_key": ["id"]}, {"unique_key": ["id", "kind"]})
BY_DAY = {"field": "dt", "data_type": "date", "granularity": "day"}
PARTITIONED = {
    "athena": {"partitioned_by": ["dt"]},
    "bigquery": {"partition_by": BY_DAY},
    "trino": {"properties": {"partitioning": "ARRAY['dt']"}},
}
FORMATS = {
    "athena": ({}, {"table_type": "iceberg"}),
    "databricks": ({}, {"file_format": "parquet"}, {"table_format": "iceberg"}),
    "snowflake": ({}, {"table_format": "iceberg", "external_volume": "v"}),
    "spark": ({}, {"file_format": "delta"}, {"file_format": "iceberg"}, {"file_format": "hudi"}),
}
UNMATCHED = {"by": "source", "action": "delete"}
# The other settings that change what an adapter does. Each is tried with every strategy.
SETTINGS = {
    "athena": (
        {"table_type": "ICEBERG", "merge_update_columns_default_rule": "sum"},
        {"table_type": "iceberg", "merge_update_columns_rules": {"kind": "append"}},
        {"table_type": "iceberg", "merge_update_columns_rules": {"kind": "coalesce"}},
    ),
    "bigquery": (
        {"partition_by": BY_DAY, "partitions": ["'2029-01-01'"]},
        {"partition_by": {**BY_DAY, "copy_partitions": True}},
        {"partition_by": {**BY_DAY, "copy_partitions": True}, "partitions": ["'2029-01-01'"]},
    ),
    "databricks": (
        {"target_alias": "t", "source_alias": "n"},
        {"liquid_clustered_by": "dt"},
        {"not_matched_by_source_action": "DELETE"},
        {"not_matched_by_source_action": "delete", "not_matched_by_source_condition": "id > 0"},
    ),
    "duckdb": (
        {"merge_on_using_columns": ["kind"]},
        {"merge_clauses": {"when_not_matched": [UNMATCHED]}},
        {"merge_clauses": {"when_not_matched": [UNMATCHED]}, "merge_on_using_columns": ["kind"]},
        {"merge_clauses": {"when_not_matched": [{**UNMATCHED, "condition": "id > 0"}]}},
    ),
}


def partitioned(adapter):
    return PARTITIONED.get(adapter, {"partition_by": ["dt"]})


def names_offered(real):
    """Adapters list their strategies in a method, as macros, or only in the message that refuses another name."""
    real.run({"incremental_strategy": "no_such_strategy"})
    listed = re.findall(r"'([\w+]+)'", real.refusal.partition("Expected one of")[2].partition("\n")[0])
    macros = (re.search(r"get_incremental_(\w+)_sql$", name) for name in real.manifest.macros)
    named = {macro[1].replace("delete_insert", "delete+insert") for macro in macros if macro}
    ours = {row.name for row in engine_for(real.name).strategies.rows}
    return sorted({*listed, *named, *ours, *real.adapter.valid_incremental_strategies()})


def configs(adapter):
    both, shapes = {key: [text] for key, text in PREDICATES.items()}, ({}, partitioned(adapter))
    for form in FORMATS.get(adapter, ({},)):
        yield from ({**form, **key, **shape, **both} for key, shape in product(KEYS, shapes))
    some = ({}, *({key: texts} for key, texts in both.items()))
    for form, key, predicates in product(FORMATS.get(adapter, ({},))[:2], KEYS[:2], some):
        yield {**form, **key, **partitioned(adapter), **predicates}
    yield from ({**KEYS[1], **setting, **both} for setting in SETTINGS.get(adapter, ()))


def believed(how, effect):
    """What weir holds of one run, in the terms in which the SQL is read."""
    is_keyed, is_named = how.matches_rows, bool(how.predicates)
    return Seen(
        effect.replaces,
        Inserts.ALL if effect.inserts is Inserts.MATCHING and not is_named else effect.inserts,
        effect.merges,
        how.unique_key if is_keyed else (),
        effect.null_safe,
        how.predicates,
        *(alias.lower() if alias and is_named else None for alias in (effect.destination, effect.source)),
        effect.deletes_unmatched,
        effect.accumulates,
    )


@pytest.fixture(scope="session")
def runs(real):
    """Each config that the adapter accepts, as written and as the manifest holds it, and what it then does."""
    found = []
    for name, config in product((None, *names_offered(real)), list(configs(real.name))):
        config = {"incremental_strategy": name, **config}
        for older in (False, True) if real.name == "databricks" else (False,):
            in_use, sent = real.run({**BATCHED, **config}, older=older)
            if sent is None:
                break
            found.append((config, in_use, older, seen_in(sent)))
    return found


def test_each_strategy_and_default_does_what_weir_believes(real, runs):
    wrong = []
    for config, in_use, older, seen in runs:
        how = read_incremental(in_use, real.name)
        ours = how.adapter_effect and believed(how, how.adapter_effect.on_each_runtime[-1 if older else 0])
        if ours != seen:
            wrong.append(f"{config}{' on an older runtime' * older}\n  weir:    {ours}\n  adapter: {seen}")
    assert runs
    assert not wrong, f"{len(wrong)} of {len(runs)} runs differ:\n" + "\n".join(wrong[:8])


def test_the_adapter_offers_exactly_the_strategies_that_weir_lists(real, runs):
    offered = {config["incremental_strategy"] for config, *_ in runs} - {None, "default"}
    assert offered == {row.name for row in engine_for(real.name).strategies.rows}


def test_every_row_was_compared(real, runs):
    strategies = engine_for(real.name).strategies
    compared = [strategies.row(in_use["incremental_strategy"] or strategies.default, in_use) for _, in_use, *_ in runs]
    assert [row for row in strategies.rows if row not in compared] == []


@pytest.mark.parametrize(
    "key", ["partition_by", "partitioned_by", "properties.partitioning", "properties.partitioned_by"]
)
def test_weir_takes_a_table_for_partitioned_by_the_keys_that_the_adapter_reads(real, key):
    if real.name == "duckdb":
        pytest.skip("a native DuckDB table has no partitions, so there these keys only declare the order of its rows")
    outer, _, inner = key.partition(".")
    value = {inner: "ARRAY['dt']"} if inner else BY_DAY if real.name == "bigquery" else ["dt"]
    _, sent = real.run({outer: value}, exists=False)
    is_partitioned = bool(re.search(r"partition\w*( by| ?=)\W*(array\W*)?dt\b", " ".join(sent), re.IGNORECASE))
    assert is_partitioned == (key in engine_for(real.name).partition_config)
