"""Keys that a project wrote for another tool, and that weir reads too, stop nothing."""

import pytest

from builders import exposure, model, project, source
from dbt_weir.analysis.facts import Facts
from dbt_weir.checks.audit import run_audit


def audit(where, meta):
    metas = {where: meta}
    clicks = source("clicks", {"id": "int"}, meta=metas.get("source", {}))
    landed = model("landed", "select id from $clicks", meta=metas.get("model", {}))
    board = exposure("board", "landed") | {"meta": metas.get("exposure", {})}
    found = run_audit(Facts(project(clicks, landed, board))).findings
    return [each for each in found if each.check != "contract"]


@pytest.mark.parametrize(
    ("where", "meta", "blocks"),
    [
        ("model", {"ml_features": True}, False),
        ("model", {"ml_features": True, "ml_label": "id"}, True),
        ("model", {"ml_label": "Churn in 30 days"}, False),
        ("model", {"event_taxonomy": "see the wiki"}, False),
        ("model", {"event_taxonomy": [{"version": 1}]}, True),
        ("source", {"kafka_topic": {"name": "clicks"}}, False),
        ("source", {"kafka_topic": {"name": "clicks"}, "kafka_delivery": "exactly-once"}, True),
        ("source", {"kafka_delivery": "best effort", "kafka_lag_alert": 10_000}, False),
        ("source", {"kafka_delivery": "best effort", "kafka_topic": "clicks"}, True),
        ("exposure", {"exposure_event": "hailstorm"}, False),
        ("exposure", {"exposure_event": "hailstorm", "assignment_unit": "id"}, True),
        ("exposure", {"allocation": "finance", "primary_metric": "ARR"}, False),
    ],
)
def test_a_key_blocks_only_where_it_is_plainly_ours(where, meta, blocks):
    assert any(found.blocking for found in audit(where, meta)) is blocks


def test_unreadable_properties_are_not_quoted():
    found = audit("source", {"kafka_topic": "clicks", "kafka_properties": "password=abc1\nacks=two"})
    [message] = [each.message for each in found if each.rule == "policy/unreadable"]
    assert "acks" in message
    assert "abc1" not in message
