"""One customer's erasure from the reference warehouse, on whichever engine."""

from erasing import erase, holders, left
from releasing import build, weir

AS_TABLES = ("--vars", "{use_seeds: false}")
BUILD = (*AS_TABLES, "--exclude-resource-type", "unit_test")
LOADED = "timestamp '2026-04-01 02:00:00'"
VALUES = ("C002", "Synthetic Customer Two", "two@example.com", "1972-02-02", "date(1972, 2, 2)")
MONEY = ("main.fct_premiums", "main.fct_claims", "main.monthly_performance")
# The first row is quarantined, and spells the id as a sender might.
DELIVERY = f"""
insert into {{raw}}.customers values
    (' c002', 'Synthetic Customer Two', 'no address', '1972-02-02', 'GB', '2026-03-31 10:00:00', {LOADED}),
    ('C002', 'Synthetic Customer Two', 'two@example.com', '1972-02-02', 'GB', '2026-03-31 10:00:00', {LOADED});
insert into {{raw}}.policies values
    ('POL900', 'C002', '0042', 'home', '2026-03-31', '2027-03-30', '2026-03-31 11:00:00', {LOADED})
"""


def erase_a_customer(space, run, contents, raw):
    """`run` takes SQL, and `contents` gives every table's and file's rows."""
    space.edit("models/marts/dim_customers.yml", "      meta:\n", "      meta:\n        keep_releases: 3\n")
    run(DELIVERY.format(raw=raw))
    build(space, *BUILD)
    before = contents()
    assert {"main_raw.policies", "main.dim_customers", "main.quarantine"} < holders(before, VALUES)
    assert any(".kept_dim_customers" in name for name in holders(before, VALUES))

    done = erase(space, "--id", "C002", "--spelling", "any", "--apply", *AS_TABLES, subject="customer")

    assert (done.code, left(done)) == (0, {}), done.err
    after = contents()
    assert holders(after, VALUES) == set()
    assert [after[name] for name in MONEY] == [before[name] for name in MONEY]
    assert len(after["main_raw.policies"]) == len(before["main_raw.policies"])
    for name, rows in before.items():
        others = [row for row in rows if not holders({name: row}, VALUES)]
        assert [row for row in others if row not in after[name]] == [], name
    return after


def try_to_bring_them_back(space, run, contents, raw, after):
    """By a re-delivery, a full refresh and a rollback. The raw rows stay until the erasure is run again."""
    run(DELIVERY.format(raw=raw))
    build(space, *BUILD, "--full-refresh")
    assert holders(contents(), VALUES) == {"main_raw.customers", "main_raw.policies"}
    first = weir(space, "history", "dim_customers", *AS_TABLES, "--format", "json").json["attempts"]
    oldest = min(release["number"] for release in first if release["kept"])
    assert weir(space, "rollback", "dim_customers", "--to", str(oldest), *AS_TABLES, "--format", "json").json["changed"]
    last = contents()
    assert holders(last, VALUES) == {"main_raw.customers", "main_raw.policies"}
    assert [last[name] for name in (*MONEY, "main.dim_customers")] == [
        after[name] for name in (*MONEY, "main.dim_customers")
    ]
