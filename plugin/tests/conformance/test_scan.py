"""`weir pii --scan` finds personal values in columns that have no tag, and shows none of them."""

from dbt_weir.warehouses.engine import Operation


def test_a_scan_finds_an_untagged_address_and_does_not_show_it(project, target):
    project.require(Operation.SCAN)
    project.create({"models/club.yml": project.sources("{name: notes}")})
    rows = [(1, "write to qqmarker@example.com", "plain"), (2, None, "plain")]
    project.create_source("notes", {"id": "int", target.quote("Free Text"): "text", "kind": "text"}, rows)
    assert target.dbt("parse").success

    done = project.weir("pii", "--scan")

    assert [(find["column"].lower(), find["class"]) for find in done.json["finds"]] == [("free text", "email")], (
        done.out
    )
    assert (done.code, "qqmarker" in done.out + done.err) == (1, False)
