import pytest

from audited import audit, node, only_rule, project, waiver
from dbt_weir.analysis.facts import Facts
from dbt_weir.checks.audit import check_node
from dbt_weir.checks.findings import Decision
from dbt_weir.checks.rule import Problem
from dbt_weir.project.model import Kind, Mistake
from dbt_weir.project.policy import Severity


@pytest.fixture(autouse=True)
def _rule_that_reads_the_name(monkeypatch):
    def inspect(model):
        if model.node.name != "clean":
            yield Problem("is wrong", "put it right", unverified=model.node.name == "murky")

    only_rule(monkeypatch, inspect)


def reported(*nodes, **settings):
    return [finding.rule for finding in audit(*nodes, **settings).findings if finding.check == "policy"]


@pytest.mark.parametrize(
    ("days", "expected"),
    [(-1, ["policy/waiver-expired"]), (0, ["policy/waiver-expiring"]), (14, ["policy/waiver-expiring"]), (15, [])],
)
def test_a_waivers_date(days, expected):
    assert reported(node("dirty", waivers=(waiver("pii", days),))) == expected


@pytest.mark.parametrize(
    ("days", "expected"), [(-1, "policy/waiver-expired"), (3, "policy/waiver-unused"), (99, "policy/waiver-unused")]
)
def test_a_needless_waiver_is_reported_once(days, expected):
    assert reported(node("clean", waivers=(waiver("pii/probe", days),))) == [expected]


def test_a_waiver_is_unused_where_its_rule_has_nothing_to_check():
    assert reported(node("clean", waivers=(waiver("cost/over-budget"),))) == ["policy/waiver-unused"]


def test_a_waiver_is_not_called_unused_unless_its_rule_reached_a_verdict():
    waivers = (waiver("pii/probe", column="email"),)
    clean = node("clean", waivers=waivers)
    assert reported(clean, checks=["policy"]) == []
    assert reported(clean, severities={"pii": Severity.OFF}) == []
    assert reported(node("murky", waivers=waivers)) == []
    assert check_node(Facts(project(clean)), clean.id) == []


def test_a_shared_waiver_is_in_use_while_one_model_needs_it():
    nodes = [node(name, waivers=(waiver("pii"),)) for name in ("clean", "dirty")]
    assert reported(*nodes) == []
    assert reported(*nodes, select=[nodes[0].id]) == []


def test_a_misspelt_waiver_waives_nothing_and_gets_the_right_name():
    result = audit(node("dirty", waivers=(waiver("pii/prob"),)))
    assert result.decision is Decision.BLOCKED
    assert "`pii/probe`" in result.findings[1].help


def test_a_waiver_cannot_hide_an_expired_one():
    result = audit(node("clean", waivers=(waiver("pii", -1), waiver("policy/waiver-expired"))))
    assert [finding.status.value for finding in result.findings] == ["warn", "warn"]


def test_a_near_miss_warns_on_any_node():
    source = node("raw.people", Kind.SOURCE, mistakes=(Mistake("has `partiton_by`", "fix it", near_miss=True),))
    result = audit(source, node("clean"))
    assert [(finding.rule, finding.status.value) for finding in result.findings] == [("policy/near-miss", "warn")]
    assert result.decision is Decision.APPROVED


@pytest.mark.parametrize("checks", [None, ["cost"]])
def test_an_unreadable_value_blocks_approval_whichever_checks_run(checks):
    result = audit(node("clean", mistakes=(Mistake("has an unreadable `scan_budget`", "fix it"),)), checks=checks)
    assert [finding.rule for finding in result.findings] == ["policy/unreadable"]
    assert result.decision is Decision.NOT_VERIFIED
