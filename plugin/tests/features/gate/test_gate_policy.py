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
