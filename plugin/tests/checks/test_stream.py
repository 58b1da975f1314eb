import re

import pytest

from builders import model, project, source
from dbt_weir.analysis.facts import Facts
from dbt_weir.checks.audit import run_audit
from dbt_weir.checks.rules.stream import ONLY_DECLARED
from dbt_weir.reports.text import format_audit
from ruled import findings

PROPERTIES = {
    "replication.factor": 3,
    "min.insync.replicas": 2,
    "enable.idempotence": True,
    "acks": "all",
    "transactional.id": "tracker",
    "isolation.level": "read_committed",
    "enable.auto.commit": False,
}
SOUND = {
    "kafka_topic": "clicks",
    "kafka_delivery": "exactly-once",
    "kafka_writes": "transactional",
    "kafka_dead_letter": "clicks.dead",
    "kafka_lag_alert": "15 minutes",
    "kafka_properties": PROPERTIES,
}
HOURLY = {"warn_after": {"count": 10, "period": "minute"}, "error_after": {"count": 1, "period": "hour"}}
READER = model("landed", "select id from $clicks")


def clicks(changes):
    """A key with `kafka_` is the meta's, `freshness` is dbt's, and any other is a property."""
    own = {key: value for key, value in changes.items() if key.startswith("kafka_")}
    meta = {**SOUND, "kafka_properties": {**PROPERTIES, **changes}, **own}
    return source("clicks", {"id": "int"}, meta=meta, fields={"freshness": changes.get("freshness", HOURLY)})


@pytest.mark.parametrize(
    ("changes", "status", "rule", "words"),
    [
        ({"replication.factor": 2}, "warn", "low-replication", "replication.factor of 2"),
        ({"replication.factor": None}, "warn", "low-replication", "no replication.factor"),
        ({"replication.factor": -1}, "warn", "low-replication", "no replication.factor"),
        ({"min.insync.replicas": 4}, "fail", "low-replication", "4"),
        ({"kafka_dead_letter": None}, "warn", "no-dead-letter", "`kafka_dead_letter`"),
        ({"kafka_dead_letter": False}, "warn", "no-dead-letter", "`kafka_dead_letter`"),
        ({"kafka_dead_letter": "clicks"}, "fail", "no-dead-letter", "clicks"),
        ({"kafka_lag_alert": None}, "warn", "no-lag-alert", "`kafka_lag_alert:"),
        ({"freshness": {"error_after": {"count": None, "period": None}}}, "warn", "no-lag-alert", "`freshness`"),
        ({"kafka_lag_alert": "2h"}, "fail", "no-lag-alert", "2 hours.*60 minutes"),
        *(({key: None}, "fail", "not-exactly-once", key) for key in [*PROPERTIES][1:]),
        ({"kafka_writes": None}, "fail", "not-exactly-once", "kafka_writes"),
        *(
            ({key: value}, "fail", "not-exactly-once", f"{key} .*{value}")
            for key, value in {
                "acks": "1",
                "enable.idempotence": "false",
                "isolation.level": "read_uncommitted",
                "enable.auto.commit": "true",
                "retries": "0",
                "max.in.flight.requests.per.connection": "6",
                "min.insync.replicas": "1",
                "unclean.leader.election.enable": "true",
                "kafka_writes": "append",
            }.items()
        ),
        ({"processing.guarantee": "exactly_once_v2", "acks": 0}, "fail", "not-exactly-once", "acks .*0"),
    ],
)
def test_each_fault_is_one_finding_that_says_it_is_only_declared(changes, status, rule, words):
    (found,) = findings("stream", clicks(changes), READER)
    assert (found.status.value, found.rule) == (status, f"stream/{rule}")
    assert re.search(words, found.message + found.help)
    assert ONLY_DECLARED in found.message


AS_A_FILE = "\ufeff" + "\r\n".join(["# acks=0", "", *(f"{key} = {value}" for key, value in PROPERTIES.items())])


@pytest.mark.parametrize(
    "changes",
    [
        {"acks": -1, "retries": 1, "max.in.flight": 5, "sasl.jaas.config": {"any": ["thing"]}},
        {"kafka_properties": AS_A_FILE},
        {"kafka_properties": [f"{key}={value}" for key, value in PROPERTIES.items()]},
        {"kafka_properties": {key.upper().replace(".", "_"): str(value).upper() for key, value in PROPERTIES.items()}},
        {"kafka_properties": {"producer": PROPERTIES}},
        {"isolation.level": None, "consumer.override.isolation.level": "read_committed"},
        {"kafka_dead_letter": None, "errors.deadletterqueue.topic.name": "dead"},
        {"processing.guarantee": "exactly_once_v2", "transactional.id": None, "acks": None},
        {"kafka_delivery": "At least once", "kafka_writes": None, "kafka_properties": {"replication-factor": "3"}},
    ],
)
def test_a_sound_topic_passes_in_any_spelling(changes):
    loaded = project(clicks(changes), READER)
    audit = run_audit(Facts(loaded))
    assert (audit.findings, audit.checks["stream"].value) == ((), "pass")
    assert ONLY_DECLARED in format_audit(loaded, audit)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"acks": "al"}, "acks"),
        ({"producer.acks": 1}, "acks"),
        ({"kafka_properties": "password=hunter2\nreplication.factor=three"}, "replication.factor"),
        ({"kafka_lag_alert": 1000}, "kafka_lag_alert"),
        ({"kafka_delivery": "once"}, "kafka_delivery"),
    ],
)
def test_an_unreadable_value_blocks_approval_and_quotes_no_password(changes, words):
    (found,) = findings("policy/unreadable", clicks(changes), READER)
    assert (found.blocking, words in found.message, "hunt" in found.message) == (True, True, False)


def test_a_project_with_no_topic_gets_no_findings_and_weir_yml_can_declare_one():
    nodes = source("clicks", {"id": "int"}), READER
    assert "stream" not in run_audit(Facts(project(*nodes))).checks
    policy = "declare: [{select: 'source:raw', kafka_topic: clicks, kafka_properties: {replication.factor: 3}}]"
    rules = {found.rule for found in findings("stream", *nodes, policy=policy)}
    assert rules == {"stream/no-dead-letter", "stream/no-lag-alert"}
