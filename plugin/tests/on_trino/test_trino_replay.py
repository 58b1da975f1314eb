import pytest

from releasing import weir
from workspace import Workspace

pytestmark = pytest.mark.trino

SOURCE = """
create table raw_sales as
select id, id * 1.5e0 as amount, array[id] as items, timestamp '2026-01-01 00:00' + interval '1' day * id as loaded_at
from unnest(sequence(1, 12)) as t(id)
"""
PROPERTIES = """\
sources:
  - name: raw
    schema: "{{ target.schema }}"
    tables: [{name: sales, identifier: raw_sales, config: {loaded_at_field: loaded_at}}]
"""
MODEL = """\
{{ config(materialized='incremental', incremental_strategy='merge', unique_key='id', properties=PROPERTIES) }}
select id, max(amount) as amount from {{ source('raw', 'sales') }} group by id
"""


def test_a_replay_shuffles_rows_that_hold_arrays_and_writes_nothing_to_a_models_location(trino, tmp_path):
    trino.query(SOURCE)
    lake = tmp_path / "lake"
    files = {
        "profiles.yml": trino.profiles("tiny"),
        "models/sources.yml": PROPERTIES,
        "models/sound.sql": MODEL.replace("PROPERTIES", repr({"location": f"'{lake}'"})),
    }
    space = Workspace.tiny(tmp_path / "tiny", files)

    done = weir(space, "replay", "--deliveries", "2", "--duplicates", "--shuffle", "--format", "json")

    assert (done.code, done.json["models"]) == (0, ["model.tiny.sound"]), done.out
    assert not lake.exists()
