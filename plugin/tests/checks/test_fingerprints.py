"""Some findings are told apart by words. A baseline stores a hash of those, so they must never be reworded."""

import pytest

from builders import column, exposure, model, project, source
from dbt_weir.analysis.facts import Facts
from dbt_weir.checks.audit import run_audit
from experimenting import events, experiment, shop
from ruled import findings

PEOPLE = source("people", {"id": column(subject="customer"), "email": column(pii="email")})
MODEL = model("m", "select email from $people", meta={"owner": "crm", "scan_buget": 1, "retention": ["x"]})
POLICY = """
cost: {region: eu, invocation: {scan_budget: 1 GB}}
pii: {allow: {exposures: {board: []}, regions: {us: []}}}
"""
VERSION = {"version": 1, "features": {"email": "text"}, "feature_set_version": 1}
OTHER = {"version": 2, "features": {"id": "int"}, "feature_set_version": 1, "training_set": "gone"}


def of_a_model():
    board = exposure("board", "m") | {"meta": {"export_region": "us", "reads": {"gone": ["id"]}}}
    joined = model("joined", "select 1 as n from $people cross join (select * from $others)")
    return run_audit(Facts(project(PEOPLE, source("others", ["id"]), MODEL, joined, board, policy=POLICY))).findings


def of_ml_models():
    declared = [
        {"ml_version": 1, "ml_rollback_version": 1, "ml_versions": [VERSION]},
        {"ml_version": 3, "ml_rollback_version": 1, "ml_versions": [VERSION]},
        {"ml_version": 2, "ml_rollback_version": 1, "ml_versions": [VERSION, OTHER]},
        {"ml_versions": "1, 2"},
        {"ml_versions": [VERSION, VERSION, {**OTHER, "trainingset": "m"}]},
    ]
    exposures = [exposure(f"e{index}", "m") | {"type": "ml", "meta": meta} for index, meta in enumerate(declared)]
    return findings("ml", PEOPLE, MODEL, *exposures)


def of_an_experiment():
    flawed = experiment(dashboard=None, primary_metric="gone", allocation={"a": 0.5, "b": 0.6}, exposure_fliter="true")
    return run_audit(Facts(shop(events(), flawed, experiment("untested"))), checks=["experiment"]).findings


# As the first release computed them.
RELEASED = {
    of_a_model: {
        "374c6a73e8817848": "pii/no-erasure",
        "b4637477057185b9": "cost/cross-join",
        "715cb1737b38b5d5": "cost/over-budget",
        "e9d521eb99381eeb": "contract/exposure-column",
        "cb8b3c94eebdf076": "contract/missing",
        "a327cdb6561f5bb6": "pii/no-subject-key",
        "c5808221ec907dfc": "pii/not-allowed",
        "52947a49b7a93020": "pii/not-allowed",
        "17a49f1036a232c4": "pii/untagged",
        "98d67fb1917e83f2": "cost/egress",
        "7719ef1aa488d5cf": "cost/over-budget",
        "8718c50efff8efc3": "policy/near-miss",
    },
    of_ml_models: {
        "12c5258739770a97": "ml/feature-changed",
        "d6d63af7a35e0f5d": "ml/feature-changed",
        "41db8b012721b5c1": "ml/feature-changed",
        "bb24502d10517841": "ml/incomplete-exposure",
        "2595d2c0fe6f2379": "ml/incomplete-exposure",
        "fe7a39691d01ad60": "ml/incomplete-exposure",
        "28458304a4c77e62": "ml/incomplete-exposure",
        "dc1b47a2e8e6bb41": "ml/incomplete-exposure",
        "75d5cb4d50976de7": "ml/incomplete-exposure",
        "de75b6f4afef839c": "ml/incomplete-exposure",
        "72d2dac240a103d1": "ml/incomplete-exposure",
        "898afaf0d236f511": "ml/incomplete-exposure",
        "9bd38cacda044eb1": "ml/leakage",
    },
    of_an_experiment: {
        "49c304b5fc36c492": "experiment/incomplete",
        "58d7eec95fa7812e": "experiment/incomplete",
        "495861ad8506747b": "experiment/incomplete",
        "da4c8ce8444b1822": "experiment/incomplete",
        "75578c72ba784dd2": "experiment/incomplete",
        "8f77c13173e83736": "experiment/unknown-name",
        "acaa64b1853b4e49": "experiment/untested",
    },
}


@pytest.mark.parametrize("find", RELEASED)
def test_a_released_baseline_still_matches_its_findings(find):
    assert {finding.fingerprint: finding.rule for finding in find()}.items() >= RELEASED[find].items()
