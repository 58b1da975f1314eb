"""The rules on taxonomies and experiments, and what `weir diff` makes of a taxonomy."""

import pytest

from builders import exposure, model
from dbt_weir.analysis.facts import Facts
from dbt_weir.checks.audit import run_audit
from diffed import generic, mart, only, reviewed
from experimenting import EVENTS, TAXONOMY, events, experiment, ratio_test, shop


def found(*nodes):
    findings = run_audit(Facts(shop(*nodes)), checks=["experiment"]).findings
    return [
        f"{each.status.value} {each.rule.partition('/')[2]}: {each.column or ''} {each.message}" for each in findings
    ]


def assert_one(findings, start, words):
    assert len(findings) == 1, findings
    assert findings[0].startswith(start), findings
    assert words in findings[0]


@pytest.mark.parametrize(
    "meta",
    [
        {},
        {"allocation": {"b": "0.5", "control": 0.5}, "guardrail_metrics": "revenue, orders", "decision_owner": "Sales"},
        {"dashboard": None, "Dashboard": " board", "Outcome-Window-Days": "14 days"},
        {"guardrail_metrics": ["orders", {"revenue": {"Max Drop": 1}}]},
    ],
)
def test_a_whole_declaration_passes_however_it_is_typed(meta):
    result = run_audit(Facts(shop(events(), ratio_test(), experiment(**meta))), checks=["experiment"])
    assert (result.findings, result.checks["experiment"].value) == ((), "pass")


def test_a_project_that_declares_none_hears_nothing():
    foreign = {**exposure("other", "orders"), "config": {"meta": {"allocation": "finance", "dashboard": "x"}}}
    assert "experiment" not in run_audit(Facts(shop(foreign))).checks


@pytest.mark.parametrize(
    ("meta", "start", "words"),
    [
        ({"exposure_event": None}, "warn incomplete", "no `exposure_event`"),
        ({"dashboard": None}, "warn incomplete", "no `dashboard`"),
        ({"guardrail_metrics": []}, "warn incomplete", "no `guardrail_metrics`"),
        ({"exposure_fliter": "true"}, "warn incomplete", "which weir ignores"),
        ({"allocation": {"control": 50, "b": 50}}, "fail incomplete", "not above 0 and below 1"),
        ({"allocation": {"control": 0.5, "b": 0.4}}, "fail incomplete", "add up to 0.9"),
        ({"allocation": ["control", "b"]}, "fail incomplete", "two or more variants"),
        ({"outcome_window_days": "2 weeks"}, "fail incomplete", "whole number of days"),
        ({"guardrail_metrics": {"revenue": {"max_drop": "5%"}}}, "fail incomplete", "not a plain number"),
        ({"guardrail_metrics": {"revenue": {"max_fall": 5}}}, "fail incomplete", "other than `max_drop`"),
        ({"exposure_event": "saw"}, "fail unknown-name", "'saw' as its `exposure_event`"),
        ({"exposure_model": "orders"}, "fail unknown-name", "'orders' as its `exposure_model`"),
        ({"primary_metric": "byers"}, "fail unknown-name", "'byers' as its `primary_metric`"),
        ({"guardrail_metrics": ["revenue", "churn"]}, "fail unknown-name", "'churn'"),
        ({"dashboard": "trial"}, "fail unknown-name", "as its `dashboard`"),
        ({"owner": "nobody"}, "fail unknown-name", "'nobody' as its `decision_owner`"),
        ({"exclusive_with": ["board"]}, "fail unknown-name", "as its `exclusive_with`"),
        ({"control": "a"}, "fail unknown-name", "no variant 'a'"),
        ({"assignment_unit": "account_id"}, "fail event-column", "account_id is the `assignment_unit` of trial"),
        ({"variant_column": "arm"}, "fail event-column", "arm is the `variant_column`"),
        ({"allocation": {"control": 0.9, "b": 0.1}}, "warn untested", "expects its allocation"),
    ],
)
def test_a_fault_in_an_experiment(meta, start, words):
    assert_one(found(events(), ratio_test(), experiment(**meta)), start, words)


def test_the_sample_ratio_test_must_be_on_the_events():
    assert found(events(), model("funnel", "select * from $events"), ratio_test(on="funnel"), experiment()) == []
    assert_one(found(events(), ratio_test(on="orders"), experiment()), "warn untested", "weir_sample_ratio")


def test_two_experiments_on_one_event():
    usual, other = (events(), ratio_test()), experiment("other", exposure_filter="test = 'y'")
    assert found(*usual, experiment(), other) == []
    assert ["same exposures" in each for each in found(*usual, experiment(), experiment("other"))] == [True, True]
    exclusive = experiment(exclusive_with="other")
    assert_one(found(*usual, exclusive, other), "warn untested", "weir_no_overlap")
    assert found(*usual, exclusive, other, generic("events", "user_id", "weir_no_overlap")) == []


def test_an_event_of_two_models_needs_one_to_be_named():
    both = (events(), events(name="app_events"), ratio_test())
    assert_one(found(*both, experiment()), "fail incomplete", "is an event of")
    assert found(*both, experiment(exposure_model="events")) == []


def test_an_exposure_event_is_deprecated_only_when_every_version_is():
    old = {**TAXONOMY[0], "deprecated": "2026-01-01"}
    assert_one(found(events([old]), ratio_test(), experiment()), "warn deprecated-event", "seen")
    assert found(events([old, {"name": "seen", "version": 2, "deprecated": "no"}]), ratio_test(), experiment()) == []


@pytest.mark.parametrize(
    ("node", "start", "words"),
    [
        (events([{"name": "seen", "required": "user_id, page"}]), "fail event-column", "page is required by"),
        (events(event_name_column="kind"), "fail event-column", "kind is the `event_name_column`"),
        (events(sql=EVENTS.replace("unknown_event", "ok")), "warn unenforced-taxonomy", "taxonomy"),
        (events(sql=EVENTS.replace("1 as user_id", "*") + " from elsewhere"), "unverified event-column", "user_id"),
        (events({"name": "seen"}), "unverified unreadable", "not a list of events"),
        (events(TAXONOMY * 2), "unverified unreadable", "'seen v1' twice"),
        (events([*TAXONOMY, "seen"]), "unverified unreadable", "with and without a version"),
        (events([{"version": 1}]), "unverified unreadable", "no name"),
        (events([{"name": "seen", "requires": ["user_id"]}]), "unverified unreadable", "looks like `required`"),
    ],
)
def test_a_fault_in_a_taxonomy(node, start, words):
    assert_one(found(node), start, words)


V1 = TAXONOMY[0]
V2, OLD = {**V1, "version": 2}, {**V1, "deprecated": True}


def review_of(before, after, **meta):
    reader = mart("funnel", "select user_id from $events")
    return reviewed([events(before), reader], [events(after, **meta), reader])


@pytest.mark.parametrize(
    ("before", "after", "grade", "decision", "words"),
    [
        ([V1], [V1, "left"], "compatible", "approved", "new event left"),
        ([V1], [V1, V2], "compatible", "approved", "new event seen v2"),
        ([V1], [OLD], "compatible", "approved", "deprecates"),
        ([V1], [{**V1, "version": None}], "compatible", "approved", "new event seen"),
        ([V1], [{**V1, "required": []}], "conditional", "not-verified", "no longer requires user_id"),
        ([OLD, V2], [V2], "conditional", "not-verified", "deprecated event seen v1"),
        (None, [V1], "conditional", "not-verified", "new taxonomy"),
        ([V1], None, "conditional", "not-verified", "no longer has a taxonomy"),
        ([V1, V2], [V2], "breaking", "blocked", "was not deprecated"),
        ([V1], [{**V1, "required": ["user_id", "variant"]}], "breaking", "blocked", "when it has no variant"),
    ],
)
def test_a_change_to_a_taxonomy(before, after, grade, decision, words):
    verdict = only(review_of(before, after))
    change = verdict.change
    assert (change.what.value, change.grade.value, verdict.decision.value) == ("event", grade, decision)
    assert words in change.message
    assert ("model.shop.funnel" in change.affected) == (grade != "compatible")


def test_a_taxonomy_that_is_only_written_differently_has_not_changed():
    assert review_of([V1, V2], [V2, {"Name": "seen", "version": "1", "required": "USER_ID"}]).verdicts == ()
    assert "time from seen_at" in only(review_of([V1], [V1], event_time_column="seen_at")).change.message
