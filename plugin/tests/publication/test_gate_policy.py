import pytest

from builders import model, project, seed, snapshot
from dbt_weir.errors import InputError
from dbt_weir.operations.publish.readiness import Progress, obstacle

NODES = (
    model("step"),
    model("inlined", materialized="ephemeral"),
    model("orders", folder="marts"),
    model("draft", folder="marts", tags=["scratch"]),
    snapshot("past", "select 1 as id"),
    seed("rates"),
)


@pytest.mark.parametrize(
    ("policy", "gated"),
    [
        ("", {"orders", "draft"}),
        ("gate: {exclude: 'tag:scratch'}", {"orders"}),
        ("gate: {select: [step, 'resource_type:snapshot']}", {"step", "past"}),
        ("gate: {select: '*'}", {"step", "orders", "draft", "past"}),
        ("gate: {exclude: '*'}", set()),
    ],
)
def test_the_policy_widens_and_narrows_the_gate(policy, gated):
    assert {node.name for node in project(*NODES, policy=policy).nodes.values() if node.gated} == gated


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        ("gate: off", "is not a map"),
        ("gate: {stage: never}", "write auto or always"),
        ("gate: {select: ordres}", "matches no model"),
        ("declare: [{select: orders, keep_releases: -1}]", "is not a whole number"),
    ],
)
def test_a_mistake_in_the_policy_is_refused(policy, cause):
    with pytest.raises(InputError, match=cause):
        project(*NODES, policy=policy)


@pytest.mark.parametrize(
    ("other", "selected", "pending", "shared", "why"),
    [
        ("parent", "", "", True, None),
        ("child", "", "", False, "needs child, which is built from subject"),
        ("view_of_subject", "", "", False, "needs view_of_subject, which is built from subject"),
        ("sibling", "sibling", "sibling", False, "needs sibling, which was not built yet"),
        ("view_of_sibling", "sibling", "sibling", False, "needs sibling, which was not built yet"),
        ("missing", "", "", False, "needs missing, which was not built yet"),
        ("sibling", "sibling", "", True, None),
        ("sibling", "", "", False, None),
        ("sibling", "", "", True, "needs sibling, which this run does not rebuild"),
    ],
)
def test_a_test_gates_only_when_all_that_it_reads_is_ready(other, selected, pending, shared, why):
    graph = project(
        model("parent"),
        model("subject", "select id from $parent"),
        model("child", "select id from $subject"),
        model("view_of_subject", "select id from $subject", materialized="view"),
        model("sibling"),
        model("view_of_sibling", "select id from $sibling", materialized="view"),
        model("missing"),
    )
    named = {node.name: node for node in graph.nodes.values()}
    chosen, unbuilt = ({named[name].id for name in names.split()} for names in (selected, pending))
    run = Progress(chosen, unbuilt, lambda node: node.name != "missing")
    assert obstacle(graph, named["subject"], [named[other].id], run, shared=shared) == why
