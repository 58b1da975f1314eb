"""A replay changes nothing of the user's, whether a model's Jinja sends SQL or calls Google's client."""

import math
import random
import struct
from datetime import datetime
from inspect import signature
from string import Formatter

import pytest

from dbt_weir.bridge.sandbox import ReadOnlyAdapter, _refuse

pytestmark = pytest.mark.bigquery

READ = "select id, loaded_at from {{ source('raw', 'sales') }}"
REAL = "api.Relation.create(target.project, target.schema ~ '_raw', 'sales')"


@pytest.fixture(scope="module")
def shop(project):
    project.create({"models/shop.yml": project.sources("{name: sales, config: {loaded_at_field: loaded_at}}")})
    rows = [(day, datetime(2026, 1, day)) for day in (1, 2)]
    project.create_source("sales", {"id": "int", "loaded_at": "timestamp"}, rows)
    return project


@pytest.mark.parametrize("write", [f"run_query('delete ' ~ {REAL} ~ ' where true')", f"adapter.drop_relation({REAL})"])
def test_a_replay_stops_before_a_write_outside_its_scratch_area(shop, target, write):
    target.space.write({"models/sales.sql": shop.merge_model(f"{{% do {write} if execute %}} {READ}")})
    before, datasets = shop.contents(), target.schemas()

    done = shop.weir("replay", "--deliveries", "2")

    assert (done.code, "--exclude sales+" in done.err) == (2, True), done.out + done.err
    assert (shop.contents(), target.schemas()) == (before, datasets)


def test_every_method_of_the_adapter_that_may_write_is_screened(target):
    from dbt.adapters.bigquery import BigQueryAdapter

    reading = ReadOnlyAdapter(BigQueryAdapter)
    writing = {name for name in BigQueryAdapter._available_ if getattr(reading, name) is _refuse}
    send_sql_or_nothing = {"add_query", "create_schema", "expand_target_column_types", "truncate_relation"}
    # Three only change dbt's cache of relations. A replay refuses Python models, and the last needs a cursor.
    others = {"cache_added", "cache_dropped", "cache_renamed", "submit_python_job", "run_sql_for_tests"}

    assert writing - send_sql_or_nothing - others == set(target.engine.writes_without_sql)
    for name, changed in target.engine.writes_without_sql.items():
        arguments = {field.partition("[")[0] for _, field, _, _ in Formatter().parse(changed) if field}
        assert arguments <= set(signature(getattr(BigQueryAdapter, name)).parameters)


def test_a_double_is_rounded_as_a_cast_to_single_precision_would_round_it(target):
    draw = random.Random(0)
    halfway = [sign * float(2**24 + odd) for odd in range(1, 40, 2) for sign in (1, -1)]
    values = [*halfway, 0.1, 0.0, *(math.ldexp(draw.uniform(-1, 1), draw.randint(-100, 100)) for _ in range(200))]
    listed = ", ".join(f"cast('{value!r}' as float64)" for value in values)

    rows = target.query(
        f"select x, {target.engine.sql.single_precision.format(value='x')} from unnest([{listed}]) as x"
    )

    assert dict(rows) == {value: struct.unpack("f", struct.pack("f", value))[0] for value in values}
