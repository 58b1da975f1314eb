"""The reference warehouse's training set, as built, and with a fault planted in its compiled SQL."""

from decimal import Decimal

import pytest
from msgspec.structs import replace

from dbt_weir.analysis.facts import Facts
from dbt_weir.checks.audit import run_audit
from dbt_weir.project.load import load_project
from dbt_weir.project.model import Code

NODE = "model.insurer.lapse_training_set"


def test_its_rows_hold_what_was_known_on_the_day(built_reference):
    rows = built_reference.query(
        "select policy_id, last_premium_amount, days_since_premium, has_lapsed from lapse_training_set"
        " where observed_on = '2026-02-15' and policy_id <= 'POL003' order by 1"
    )
    # PR008 was corrected, an older version of PR009 arrived last, and PR011 was moved to the next day.
    assert rows == [
        ("POL001", Decimal("120.10"), 13, False),
        ("POL002", Decimal("80.20"), 13, False),
        ("POL003", Decimal("45.00"), 14, True),
    ]


@pytest.mark.parametrize(
    ("old", "new", "leaks"),
    [
        ("", "", set()),
        ("observed_on, terms_expires_on", "next_paid_on, terms_expires_on", {"days_to_expiry"}),
        (
            "observed_on as weir_as_of\n            from with_terms",
            "next_paid_on as weir_as_of from with_terms",
            {"last_premium_amount", "days_since_premium"},
        ),
    ],
)
def test_a_leak_is_followed_through_the_join(built_reference, old, new, leaks):
    root = built_reference.root
    facts = Facts(load_project(root / "target" / "manifest.json", policy=root / "weir.yml"))
    node = facts.project.nodes[NODE]
    facts.revise(replace(node, code=Code(node.code.ordinary.replace(old, new))))
    audit = run_audit(facts, [NODE], ["ml"])
    assert {(found.rule, found.column) for found in audit.findings} == {("ml/leakage", name) for name in leaks}
    assert audit.checks["ml"].value == ("fail" if leaks else "pass")
