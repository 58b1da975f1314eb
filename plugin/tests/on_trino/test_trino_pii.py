import json

import pytest

from workspace import ROOT, Workspace

pytestmark = pytest.mark.trino

TABLES = """
create table people as select 'write to marker@example.com' as note, 4111111111111111 as n,
    cast(row(array['203.0.113.77'], date '2026-01-01') as row(seen array(varchar), day date)) as profile,
    map(array['to'], array['GB82WEST12345698765432']) as payload, to_utf8('+1 202 555 0143') as bytes,
    timestamp '2025-12-01 00:00:00.000000' as seen_at;
create view broken as select cast(cast(note as integer) as varchar) as n from people
"""
SOURCES = """
sources:
  - name: raw
    schema: "{{ target.schema }}"
    tables:
      - name: broken
      - name: people
        config: {meta: {retention: 30 days}}
        columns:
          - name: seen_at
            data_tests:
              - weir_retention: {name: late}
              - weir_retention: {name: in_time, arguments: {now: 2026-01-31, retention: 2 months}}
"""


def test_the_scan_and_the_retention_test(trino, tmp_path, monkeypatch):
    monkeypatch.setenv("DBT_LOG_LEVEL_FILE", "debug")
    trino.run(TABLES)
    test = "tests/generic/weir_retention.sql"
    files = {"models/sources.yml": SOURCES, "profiles.yml": trino.profiles("tiny"), test: (ROOT / test).read_text()}
    space = Workspace.tiny(tmp_path / "tiny", files, policy="")
    statuses = space.dbt("test").statuses
    assert (statuses["late"], statuses["in_time"]) == ("fail", "pass")

    done = space.weir("pii", "--scan", "--format", "json")
    report = json.loads(done.stdout)
    found = {find["column"]: find["class"] for find in report["finds"]}
    assert found == {"note": "email", "n": "card", "profile": "ip_address", "payload": "iban", "bytes": "phone"}
    [error] = [table["error"] for table in report["tables"] if table["error"]]
    assert "INVALID_CAST_ARGUMENT" in error
    assert "marker@" not in done.stdout + done.stderr
    assert not (space.root / "logs/dbt.log").exists()
