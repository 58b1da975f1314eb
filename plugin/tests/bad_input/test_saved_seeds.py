"""The reference warehouse's seeds as spreadsheets save them, and its build on one thread and on eight."""

import re

import pytest

from workspace import Workspace

pytestmark = pytest.mark.slow


def resave(space, changes):
    for name, change in changes.items():
        path = space.root / "seeds" / f"{name}.csv"
        path.write_bytes(change(path.read_text()).encode())


def raw_rows(space, names):
    return {name: space.query(f"from main_raw.{name} order by all") for name in names}


def test_a_mark_line_ends_and_empty_rows_change_nothing(reference):
    changes = {
        "brokers": lambda text: "\ufeff" + text,
        "claims": lambda text: text.replace("\n", "\r\n"),
        "policies": lambda text: text.replace("\n", "\r\n   \n", 2),
        "premiums": lambda text: text.replace("\n", "\n,,,,,\n", 2) + "\n\n",
    }
    before = raw_rows(reference, changes)
    resave(reference, changes)
    run = reference.dbt("seed", "--select", *changes)
    assert run.success, run.log
    assert raw_rows(reference, changes) == before


MISREAD = {
    "brokers": (lambda text: re.sub(r"(?m)^0+", "", text), "broker_id must be written as 0042"),
    "claims": (
        lambda text: re.sub(r",2026-(..)-(..),", r",\2/\1/2026,", text),
        "booked_on must be written as 2026-03-01",
    ),
    "customers": (lambda text: text.replace(",", ";"), "not separated by commas"),
    "policies": (lambda text: text.replace("broker_id", "Broker ID", 1), "must spell broker_id in lower case"),
    "premiums": (lambda text: text.replace("2026-01-06 02:00:00", "06/01/2026 02:00", 1), "loaded_at must be written"),
    "quote_events": (lambda text: "Quote events" + "," * 11 + "\n" + text, "first line must be the header"),
}


@pytest.mark.filterwarnings("ignore")
def test_a_seed_that_would_be_misread_is_refused_with_the_cause(reference):
    before = raw_rows(reference, MISREAD)
    resave(reference, {name: change for name, (change, _) in MISREAD.items()})
    run = reference.dbt("build")
    assert not run.success
    for name, (_, cause) in MISREAD.items():
        assert cause in run.messages[name]
    assert "weir: approved" not in run.log
    assert raw_rows(reference, MISREAD) == before


def test_a_source_with_no_readable_row_fails_the_build(reference):
    reference.query("update main_raw.claims set claim_id = 'claim ' || claim_id")
    run = reference.dbt("test", "--select", "each_source_has_readable_rows")
    assert run.statuses["each_source_has_readable_rows"] == "fail"


def test_eight_threads_find_what_one_does(tmp_path):
    def outcome(threads):
        space = Workspace.reference(tmp_path / threads)
        space.edit("weir.yml", "enforce: everywhere", "enforce: nowhere")
        space.edit("models/marts/dim_customers.yml", "config: {meta: {pii: email}}", "")
        space.edit("models/marts/dim_brokers.yml", "scan_budget: 10 MB", "scan_budget: 1 B")
        run = space.dbt("build", "--threads", threads)
        assert run.success, run.log
        checks = run.summary.partition("published:")[0]
        return checks, run.statuses, space.report("audit")["findings"], space.report("lineage")

    one = outcome("1")
    assert {"pii/untagged", "cost/over-budget"} <= {finding["rule"] for finding in one[2]}
    assert outcome("8") == one
