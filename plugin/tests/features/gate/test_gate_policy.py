import pytest

from builders import model, project, seed, snapshot
from dbt_weir.errors import InputError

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
    ("policy", "named"),
    [
        ("gate: off", "gate"),
        ("gate: {stage: never}", "stage"),
        ("gate: {select: ordres}", "ordres"),
        ("declare: [{select: orders, keep_releases: -1}]", "keep_releases"),
    ],
)
def test_a_mistake_in_the_policy_is_refused(policy, named):
    with pytest.raises(InputError, match=named):
        project(*NODES, policy=policy)
