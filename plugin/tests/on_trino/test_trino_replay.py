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
{{ config(materialized='incremental', incremental_strategy='STRATEGY', unique_key='id', properties=PROPERTIES) }}
select id, max(amount) as amount from {{ source('raw', 'sales') }} group by id
"""


def test_a_replay_tells_a_sound_model_from_a_faulty_one_and_leaves_nothing(trino, tmp_path):
    trino.query(SOURCE)
    lake = tmp_path / "lake"
    files = {
        "profiles.yml": trino.profiles("tiny"),
        "models/sources.yml": PROPERTIES,
        "models/sound.sql": MODEL.replace("STRATEGY", "merge").replace("PROPERTIES", repr({"location": f"'{lake}'"})),
        "models/doubling.sql": MODEL.replace("STRATEGY", "append").replace("PROPERTIES", "none"),
    }
    space = Workspace.tiny(tmp_path / "tiny", files)
    before = trino.schemas("weir_replay")

    done = weir(space, "replay", "--deliveries", "2", "--duplicates", "--shuffle", "--format", "json")

    assert {(found["node"], found["rule"], found["status"]) for found in done.json["findings"]} == {
        ("model.tiny.doubling", "replay/differs", "fail"),
        ("model.tiny.doubling", "replay/not-idempotent", "fail"),
    }
    assert len(done.json["models"]) == 2
    assert trino.schemas("weir_replay") == before
    assert trino.query("show tables") == [("raw_sales",)]
    assert not lake.exists()
