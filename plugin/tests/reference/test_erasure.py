from functools import partial

import pytest

from erasing import contents, erase, holders
from reference.erasure import AS_TABLES, VALUES, erase_a_customer, try_to_bring_them_back
from releasing import weir

pytestmark = pytest.mark.slow

LETTERS = """\
{{ config(materialized='external', location='letters.csv') }}
select full_name, email from {{ ref('dim_customers') }} order by email
"""


def test_an_erased_customer_is_nowhere_and_stays_so(reference):
    reference.write({"models/intermediate/letters.sql": LETTERS})
    reference.edit("weir.yml", "layers: [staging, intermediate, marts]\n", "")
    warehouse = reference, reference.query, partial(contents, reference), "main_raw"

    after = erase_a_customer(*warehouse)
    assert len(after["'letters.csv'"]) == len(after["main.dim_customers"]) > 0
    try_to_bring_them_back(*warehouse, after)

    dates = ("--start", "2026-01-01", "--end", "2026-04-02", "--by", "all")
    assert weir(reference, "backfill", "--select", "int_delivery_log", *dates, "--restate", *AS_TABLES).code == 0
    replayed = weir(reference, "replay", "--select", "int_delivery_log", "--deliveries", "2", *AS_TABLES)
    assert replayed.code == 0, replayed.out + replayed.err
    assert erase(reference, "--apply", *AS_TABLES, subject="customer").code == 0
    assert holders(contents(reference), VALUES) == set()
