import codecs
import copy
import hashlib
import json
import random
from pathlib import Path

import pytest

from builders import catalog_of, column, exposure, macro, manifest, model, not_null, seed, snapshot, source, write
from dbt_weir.errors import InputError
from dbt_weir.project import artifacts
from dbt_weir.project.load import load_project, project_from
from dbt_weir.project.policy_file import parse_policy
from dbt_weir.project.selectors import select

REAL = Path(__file__).parents[4] / "shared/manifests"
SMALL = manifest(source("s"), model("m", "select * from $s"))
TEXT = json.dumps(SMALL)


@pytest.fixture(autouse=True)
def _no_policy(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def with_metadata(document, **metadata):
    return {**document, "metadata": {**document["metadata"], **metadata}}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        pytest.param(" \n", "empty", id="empty"),
        pytest.param(TEXT[:-40], "truncated", id="truncated"),
        pytest.param("<html>", "JSON", id="html"),
        pytest.param("[]", "`array`", id="list"),
        pytest.param(json.dumps(catalog_of({"model.shop.m": {"a": "int"}})), "catalog", id="catalog"),
        pytest.param(json.dumps(catalog_of({})), "catalog", id="empty catalog"),
        pytest.param('{"metadata": {"dbt_schema_version": "x/run-results/v6.json"}}', "run-results", id="results"),
        pytest.param(TEXT.replace("v12.json", "v6.json"), "v6", id="old"),
        pytest.param(TEXT.replace("v12.json", "v13.json"), "v13", id="new"),
        pytest.param(TEXT.replace('"name": "m"', '"name": 5'), ".name`", id="retyped"),
        pytest.param(json.dumps({**SMALL, "sources": {}}), "source.shop.raw.s", id="dangling"),
        pytest.param(json.dumps(with_metadata(SMALL, adapter_type=None)), "adapter", id="no adapter"),
        pytest.param(TEXT.replace('"config"', '"other"'), "model.shop.m", id="no config"),
        pytest.param(
            json.dumps(manifest(model("a", "$b"), model("b", "$a"))), "model.shop.a -> model.shop.b", id="cycle"
        ),
        pytest.param(TEXT[:-1] + ', "x": ' + "[" * 200_000 + "]" * 200_000 + "}", "nested", id="deep"),
    ],
)
def test_a_bad_manifest_names_the_file_the_cause_and_the_fix(tmp_path, text, cause):
    path = tmp_path / "manifest.json"
    path.write_text(text)
    with pytest.raises(InputError) as caught:
        load_project(path)
    assert caught.value.subject == str(path)
    assert cause in caught.value.cause
    assert caught.value.fix


def test_paths_that_cannot_be_read(tmp_path, monkeypatch):
    path = write(tmp_path, model("m"))
    for options in ({"catalog": tmp_path / "none.json"}, {"policy": tmp_path / "none.yml"}):
        with pytest.raises(InputError, match=r"none\.\w+: "):
            load_project(path, **options)
    with pytest.raises(InputError, match="folder"):
        load_project(path.parent)
    with pytest.raises(InputError, match=r"catalog\.json"):
        load_project(path, catalog=path)
    monkeypatch.setattr(artifacts, "MAX_ARTIFACT_BYTES", 100)
    with pytest.raises(InputError, match="100 bytes"):
        load_project(path)


def test_a_byte_order_mark_changes_nothing_and_utf16_is_named(tmp_path):
    path = write(tmp_path, model("m"))
    clean, text = load_project(path), path.read_text()
    path.write_bytes(codecs.BOM_UTF8 + text.encode())
    assert load_project(path) == clean
    path.write_text(text, encoding="utf-16")
    with pytest.raises(InputError, match="UTF-8"):
        load_project(path)


def test_a_catalog_from_another_project_is_refused_but_a_stale_one_is_not(tmp_path):
    assert load_project(write(tmp_path, model("m"), catalog={"model.shop.gone": {"a": "int"}})).name == "shop"
    with pytest.raises(InputError, match="bank"):
        load_project(write(tmp_path, model("m"), catalog={"model.bank.m": {"a": "int"}}))


def test_the_catalogs_columns_are_put_in_order(tmp_path):
    path = write(tmp_path, model("m"))
    path.with_name("catalog.json").write_text(
        json.dumps(catalog_of({"model.shop.m": {"z": "int", "a": "text"}}), sort_keys=True)
    )
    assert load_project(path).nodes["model.shop.m"].observed.columns == (("z", "int"), ("a", "text"))


def test_the_default_policy_is_the_current_folders_and_then_the_projects(tmp_path):
    path = write(tmp_path / "shop", model("m"))
    assert load_project(path).policy.path is None
    (tmp_path / "shop/weir.yml").write_text("layers: [theirs]")
    assert (load_project(path).policy.layers, load_project(path).root) == (("theirs",), tmp_path / "shop")
    (tmp_path / "weir.yaml").write_text("layers: [here]")
    with pytest.raises(InputError, match=r"(?s)weir\.yaml.*weir\.yml"):
        load_project(path)
    (tmp_path / "weir.yaml").rename("weir.yml")
    assert load_project(path).policy.layers == ("here",)


def test_an_old_manifest_names_its_project_by_hash():
    document = manifest(model("m"), model("v", package="vendor"))
    old = with_metadata(document, project_name=None, project_id=hashlib.md5(b"shop").hexdigest())
    assert [node.governed for node in project_from(old).nodes.values()] == [True, False]
    assert all(node.governed for node in project_from(with_metadata(old, project_id=None)).nodes.values())


@pytest.mark.parametrize(
    ("node", "relations"),
    [
        (model("m", fields={"relation_name": None, "alias": "x"}), ("`db`.`main`.`x`",)),
        (model("m", fields={"defer_relation": {"relation_name": "a.b.c"}}), ("`db`.`main`.`m`", "a.b.c")),
        (model("m", materialized="ephemeral", fields={"alias": "x"}), ("__dbt__cte__x", "__dbt__cte__m")),
    ],
)
def test_relations(node, relations):
    assert project_from(manifest(node, adapter="bigquery")).nodes["model.shop.m"].relations == relations


def test_a_manifest_from_windows():
    fields = {"original_file_path": r"models\marts\m.sql", "patch_path": r"shop://models\m.yml"}
    node = project_from(manifest(model("m", fields=fields))).nodes["model.shop.m"]
    assert (node.path, node.yaml_path, node.published) == ("models/marts/m.sql", "models/m.yml", "is a mart")


def test_an_exposure_is_fed_through_its_metrics():
    def needs(other):
        return {"name": "x", "depends_on": {"nodes": [other]}}

    layer = {
        "exposures": {"exposure.shop.x": needs("metric.shop.x")},
        "metrics": {"metric.shop.x": needs("semantic_model.shop.x")},
        "semantic_models": {"semantic_model.shop.x": needs("model.shop.m")},
    }
    assert project_from({**SMALL, **layer}).nodes["model.shop.m"].published == "feeds the exposure x"


def test_a_chain_deeper_than_pythons_stack():
    chain = [model(f"m{n}", f"select * from $m{n - 1}" if n else "select 1") for n in range(1500)]
    loaded = project_from(manifest(*reversed(chain)))
    assert select(loaded, ["+m1499"]) == [node["unique_id"] for node in chain]


def _places(value, path=()):
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, child in children:
        yield (*path, key)
        yield from _places(child, (*path, key))


def _damaged(document, places, chance):
    document = parent = copy.deepcopy(document)
    *path, last = chance.choice(places)
    for key in path:
        parent = parent[key]
    if chance.random() < 0.2:
        del parent[last]
    else:
        parent[last] = chance.choice([None, True, 0, 1.5, "", " ", "x,", [], [None], [[]], {}, {"a": {}}, ["x"]])
    return document


def test_dropped_and_retyped_fields_give_a_project_or_an_input_error():
    waiver = {"rule": "pii", "reason": "r", "owner": {"name": "o"}, "until": "2099-01-01", "column": "id"}
    meta = {"waive": [waiver], "scan_budget": "1 GB", "grain": ["id"], "owner": "o", "partition_by": "d"}
    tagged = {**column("text", pii="email", tags=["pii"], constraints=["not_null"]), "databricks_tags": {"pii": "1"}}
    config = {"unique_key": "id", "contract": True, "partition_by": {"field": "d", "granularity": "day"}, "meta": meta}
    sql = "select {{ f() }} from $e {% if is_incremental() %} where d > 5 {% endif %}"
    whole = manifest(
        source(
            "s", {"a": tagged}, meta={"extra_columns": "fail"}, fields={"external": {"partitions": [{"name": "d"}]}}
        ),
        seed("r", column_types={"a": "int"}),
        model("e", "select * from $s, $r", materialized="ephemeral"),
        model("m", sql, materialized="incremental", tags=["t"], pre_hook=[{"sql": "x"}], **config),
        snapshot("p", "select * from $m", fields={"version": 1}),
        not_null("m", "id"),
        exposure("x", "m"),
        macro("f", "1"),
        adapter="bigquery",
    )
    policy = parse_policy("declare: [{select: '+m tag:t source:raw models/ m*', columns: {a: {pii: name}}}]")
    places, chance, refused = list(_places(whole)), random.Random(0), 0
    for _ in range(1000):
        try:
            nodes = project_from(_damaged(whole, places, chance), policy_file=policy).nodes
        except InputError:
            refused += 1
            continue
        order = list(nodes)
        assert all(parent in order[:index] for index, key in enumerate(order) for parent in nodes[key].parents)
    assert 200 < refused < 800


@pytest.mark.skipif(not REAL.is_dir(), reason="needs the public manifests, which are kept outside the repository")
def test_real_manifests_load_whole_and_without_mistakes():
    paths = sorted(REAL.glob("*/manifest.json"))
    assert paths
    for path in paths:
        nodes = load_project(path).nodes
        models = {key for key in json.loads(path.read_bytes())["nodes"] if key.startswith("model.")}
        assert models <= nodes.keys()
        assert [mistake for node in nodes.values() for mistake in node.mistakes] == []
