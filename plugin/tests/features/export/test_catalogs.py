"""OpenLineage is read back into the official client's classes, and ODCS is held to the standard's schema and model."""

import json
import logging
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files

import jsonschema
import pytest
import yaml
from open_data_contract_standard.model import OpenDataContractStandard
from openlineage.client import event_v2
from openlineage.client.facet_v2 import column_lineage_dataset, schema_dataset, tags_dataset
from openlineage.client.naming.dataset import BigQuery, Trino

from builders import column, model, not_null, source, write
from dbt_weir.cli.main import run

KEY = "synthetic-key-123"
TRINO = Trino("wh.example.com", "443", "db", "main", "contacts")
TEXT = "yes: {a}\n- b # c"
COLUMNS = {"id": "bigint", "contact": "varchar", "seen": "timestamp(6)", "mails": "bigint"}


def shop(root, adapter="trino", shows="ordinary"):
    people = {"id": "bigint", "Email": column("varchar", pii="email"), "active": "boolean", "seen": "timestamp(6)"}
    query = "select id, lower(email) as contact, seen, count(email) over () as mails from $active"
    return write(
        root,
        source("people", people),
        model("active", "select id, email, seen from $people where active", materialized="ephemeral"),
        model(
            "contacts",
            query,
            folder="marts",
            columns=COLUMNS,
            contract=True,
            shows=shows,
            meta={"owner": "sales", "grain": ["id"], "partition_by": "seen"},
            fields={"description": TEXT},
        ),
        not_null("contacts", "id"),
        adapter=adapter,
        policy="",
    )


@pytest.fixture
def export(tmp_path, capfd, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENLINEAGE_API_KEY", KEY)
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def call(*args, code=0, **settings):
        assert run(["export", *args, "--manifest", str(shop(tmp_path / "shop", **settings))]) == code
        return capfd.readouterr()

    return call


@pytest.fixture
def catalog():
    """A server on loopback. It gives each of `answers` in turn, and the last from then on. None never answers."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            server.received.append((self.path, self.headers["Authorization"], json.loads(body)))
            status = server.answers[min(len(server.received), len(server.answers)) - 1]
            if status is None:
                done.wait()
                return
            self.send_response(status, f"echo {self.headers['Authorization']}")
            self.send_header("Location", "/login")
            self.end_headers()

        def log_message(self, *args):
            pass

    done, server = threading.Event(), ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.received, server.answers = [], [201]
    server.flags = ["openlineage", "--namespace", "trino://h:1", "--url", f"http://127.0.0.1:{server.server_port}"]
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    done.set()
    server.shutdown()
    server.server_close()


def edges(inputs):
    fields = [column_lineage_dataset.InputField(**each) for each in inputs]
    assert {(each.namespace, each.name) for each in fields} == {(TRINO.get_namespace(), "db.raw.people")}
    return [(each.field, kind["type"], kind.get("subtype")) for each in fields for kind in each.transformations]


def test_events_hold_schema_lineage_and_tags_under_the_standards_names(export):
    start, complete = map(json.loads, export("openlineage", "--namespace", TRINO.get_namespace()).out.splitlines())
    for event, kind in ((start, "START"), (complete, "COMPLETE")):
        parts = {"run": event_v2.Run(**event["run"]), "job": event_v2.Job(**event["job"])}
        read = event_v2.RunEvent(eventTime=event["eventTime"], producer=event["producer"], **parts)
        assert (event["eventType"], event["schemaURL"], event["run"]) == (kind, read.schemaURL, start["run"])
    (output,), (read,) = complete["outputs"], complete["inputs"]
    assert (output["namespace"], output["name"]) == (TRINO.get_namespace(), TRINO.get_name())
    facets = output["facets"]
    columns = [schema_dataset.SchemaDatasetFacetFields(**each) for each in facets["schema"]["fields"]]
    assert {each.name: each.type for each in columns} == COLUMNS
    tags = [tags_dataset.TagsDatasetFacetFields(**each) for each in facets["tags"]["tags"]]
    assert [(each.field, each.key, each.value) for each in tags] == [("contact", "pii", "email")]
    assert [tag["field"] for tag in read["facets"]["tags"]["tags"]] == ["Email"]
    traced = facets["columnLineage"]
    assert edges(traced["fields"]["id"]["inputFields"]) == [("id", "DIRECT", "IDENTITY")]
    assert edges(traced["fields"]["contact"]["inputFields"]) == [("Email", "DIRECT", "TRANSFORMATION")]
    assert traced["fields"]["mails"]["inputFields"][0]["transformations"][0]["masking"] is True
    assert edges(traced["dataset"]) == [("active", "INDIRECT", None)]


def test_only_bigquerys_namespace_is_known_unasked(export):
    (output,) = json.loads(export("openlineage", adapter="bigquery").out.splitlines()[1])["outputs"]
    named = BigQuery("db", "main", "contacts")
    assert (output["namespace"], output["name"]) == (named.get_namespace(), named.get_name())
    assert "trino://HOST:PORT" in export("openlineage", code=2).err


def test_a_model_that_cannot_be_read_is_not_declared_free_of_personal_data(export):
    done = export("openlineage", "--namespace", "trino://h:1", shows=None)
    assert "contacts may be incomplete" in done.err
    facets = json.loads(done.out.splitlines()[1])["outputs"][0]["facets"]
    assert "tags" not in facets
    assert facets["columnLineage"]["fields"] == {}
    contract = yaml.safe_load(export("odcs", shows=None).out)
    assert {"property": "personalDataTraced", "value": False} in contract["customProperties"]


def test_events_reach_an_endpoint_with_the_key_which_is_never_logged(export, catalog, caplog):
    caplog.set_level(logging.DEBUG)
    catalog.answers = [503, 201]
    done = export(*catalog.flags)
    assert [event["eventType"] for _, _, event in catalog.received] == ["START", "START", "COMPLETE"]
    assert {each[:2] for each in catalog.received} == {("/api/v1/lineage", f"Bearer {KEY}")}
    assert (done.out, done.err) == ("", "Sent 2 events for 1 model.\n")
    assert KEY not in caplog.text


@pytest.mark.parametrize(
    ("answers", "words"),
    [
        ([401], "OPENLINEAGE_API_KEY"),
        ([201, 422], "answered 422, after 1 of 2 events"),
        ([500], "answered 500"),
        ([302], "redirects (302)"),
        ([None], "did not answer in 0.3 s"),
    ],
)
def test_an_endpoints_failure_is_one_clear_error(export, catalog, answers, words):
    catalog.answers = answers
    *flags, url = catalog.flags
    said = export(*flags, f"{url}/own/path?token={KEY}", "--timeout", "0.3", code=2).err
    assert words in said
    assert KEY not in said
    assert {path for path, _, _ in catalog.received} == {f"/own/path?token={KEY}"}


def test_an_endpoint_that_hangs_up_is_said_to(export, catalog):
    catalog.RequestHandlerClass.do_POST = lambda handler: None
    assert "could not be reached, or hung up" in export(*catalog.flags, code=2).err


def test_an_unusable_address_or_key_sends_nothing(export, catalog, monkeypatch):
    *flags, url = catalog.flags
    for bad in ("", url.removeprefix("http://"), url.replace("//", f"//me:{KEY}@"), f"{url}x"):
        said = export(*flags, bad, code=2).err
        assert "not a plain http" in said
        assert KEY not in said
    monkeypatch.setenv("OPENLINEAGE_API_KEY", f"{KEY}\nmore")
    assert KEY not in export(*catalog.flags, code=2).err
    assert catalog.received == []


def test_the_missing_extra_is_named(export, monkeypatch):
    monkeypatch.setitem(sys.modules, "dbt_weir.features.export.openlineage", None)
    assert "dbt-weir[openlineage]" in export("openlineage", code=2).err


def validated(text):
    contract = yaml.safe_load(text)
    schema = json.loads((files("open_data_contract_standard") / "schema.json").read_text("utf-8"))
    jsonschema.validators.validator_for(schema)(schema).validate(contract)
    OpenDataContractStandard.from_string(text)
    return contract


def test_a_published_model_is_a_valid_contract(export, tmp_path):
    export("odcs", "--output", "contracts")
    (file,) = (tmp_path / "contracts").iterdir()
    contract = validated(file.read_text("utf-8"))
    assert (file.name, contract["id"]) == ("shop.contacts.odcs.yaml", "shop.contacts")
    assert (contract["team"], contract["description"]) == ({"name": "sales"}, {"purpose": TEXT})
    key, contact, seen, _ = contract["schema"][0]["properties"]
    assert (key["logicalType"], key["required"], key["primaryKeyPosition"]) == ("integer", True, 1)
    assert (contact["classification"], contact["tags"]) == ("pii", ["pii:email"])
    assert contact["transformSourceObjects"] == ["raw.people"]
    assert (seen["logicalType"], seen["physicalType"], seen["partitioned"]) == ("timestamp", "timestamp(6)", True)
    assert "has no published model" in export("odcs", "--select", "active", code=2).err
    assert "cannot be made a folder" in export("odcs", "--output", str(file), code=2).err


def test_a_contract_has_the_models_tests_and_service_levels(tmp_path, capfd):
    def accepted(name, values):
        generic = {"name": "accepted_values", "kwargs": {"values": values}}
        return {
            **not_null("m", name),
            "unique_id": f"test.shop.a_{name}",
            "name": str(values),
            "test_metadata": generic,
        }

    columns = {"id": "int", "kind": "text", "email": column("text", pii="email")}
    declared = {"meta": {"retention": "2 weeks"}, "fields": {"deprecation_date": "2999-01-02T00:00:00+00:00"}}
    nodes = [model("m", "select 1 as id, 'a' as kind, 'b' as email", folder="marts", columns=columns, **declared)]
    nodes += [not_null("m", "id", severity="warn"), not_null("m", "kind", where="id > 1"), not_null("m", "id + 1")]
    nodes += [accepted("kind", ["a"]), accepted("email", ["someone@example.com"])]
    assert run(["export", "odcs", "--manifest", str(write(tmp_path, *nodes))]) == 0
    text = capfd.readouterr().out
    contract = validated(text)
    (table,) = contract["schema"]
    key, kind, email = (each["quality"] for each in table["properties"])
    assert [(rule["metric"], rule["mustBe"], rule["severity"]) for rule in key] == [("nullValues", 0, "warning")]
    assert (kind[0]["arguments"], kind[1]["type"]) == ({"validValues": ["a"]}, "custom")
    assert [rule["implementation"] for rule in (*email, *table["quality"])] == ["accepted_values", "not_null"]
    assert "someone" not in text
    levels = {each["property"]: each["value"] for each in contract["slaProperties"]}
    assert levels == {"retention": 14, "endOfSupport": "2999-01-02"}


def test_the_reference_warehouses_contracts_are_valid(built_reference, tmp_path):
    manifest = built_reference.root / "target" / "manifest.json"
    assert run(["export", "odcs", "--manifest", str(manifest), "--output", str(tmp_path)]) == 0
    contracts = [validated(file.read_text("utf-8")) for file in tmp_path.iterdir()]
    assert sorted(each["version"] for each in contracts if each["id"] == "insurer.quarantine") == ["1", "2"]
    assert all("logicalType" in column for each in contracts for column in each["schema"][0]["properties"])
