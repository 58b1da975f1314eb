from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from builders import column, model, project, source
from dbt_weir.errors import InputError
from dbt_weir.project.model import PartitionKey
from dbt_weir.project.policy import Enforcement, Policy, Severity
from dbt_weir.project.policy_file import MAX_POLICY_BYTES, parse_policy, read_policy, settings_of

FULL = """\
version: 1
enforce: {select: [tag:gold], targets: prod}
unverified: stop
packages: govern
rules: {pii/suspected: fail, rerun: Warn, contract/layer-order: off}
published: [orders]
layers: [Base, marts]
lineage: {min_coverage: 95%}
pii: {meta_keys: [gdpr], tags: [private], names: [vorname]}
cost: {scan_budget: 10 GB, full_refresh_budget: 1 TB}
declare:
  - select: source:raw.people
    partition_by: dt
    columns:
      EMAIL: {pii: email}
      phone: {pii: yes}
  - select: orders
    scan_budget: 1 GB
    waive:
      - {rule: rerun, reason: Append only, owner: growth, until: 2099-01-31}
"""
NODES = (
    source("people", {"email": column("text", pii=False)}),
    model("orders", tags=["gold"], meta={"scan_budget": "9 TB"}),
    model("facts", folder="marts", materialized="incremental", package="vendor"),
    model("lookup", folder="base", materialized="view"),
)


def test_the_policy():
    assert parse_policy(FULL).policy == Policy(
        path="weir.yml",
        severities={"pii/suspected": Severity.FAIL, "rerun": Severity.WARN, "contract/layer-order": Severity.OFF},
        enforce=Enforcement(("tag:gold",), ("prod",)),
        stop_unverified=True,
        min_coverage=0.95,
        layers=("base", "marts"),
        layers_declared=True,
        published_declared=True,
        pii_names=("vorname",),
    )


def test_what_it_declares_reaches_the_nodes():
    nodes = project(*NODES, policy=FULL).nodes
    people, orders, facts, lookup = (nodes[node["unique_id"]] for node in NODES)
    assert people.partition_by == (PartitionKey("dt"),)
    assert [(c.name, c.pii, c.not_pii) for c in people.columns] == [
        ("email", "email", False),
        ("phone", "personal", False),
    ]
    assert orders.waivers[0].until == date(2099, 1, 31)
    budgets = [(node.budgets.scan_budget, node.budgets.full_refresh_budget) for node in (orders, facts, lookup, people)]
    assert budgets == [(10**9, None), (10**10, 10**12), (None, None), (None, None)]
    assert (orders.published, facts.published) == ("is published by weir.yml", None)
    assert (orders.enforced, facts.enforced, facts.governed, lookup.layer) == (True, False, True, 0)


def test_a_package_is_not_governed_or_budgeted_by_default():
    facts = project(*NODES, policy="cost: {scan_budget: 1 GB}").nodes["model.vendor.facts"]
    assert (facts.governed, facts.budgets.scan_budget, facts.path) == (
        False,
        None,
        "dbt_packages/vendor/models/marts/facts.sql",
    )


@pytest.mark.parametrize(("where", "enforced"), [("nowhere", False), ("everywhere", True), ("{targets: [ci]}", True)])
def test_enforce(where, enforced):
    loaded = project(model("m"), policy=f"enforce: {where}")
    assert (loaded.policy.enforce is not None, loaded.nodes["model.shop.m"].enforced) == (enforced, enforced)


def test_a_declared_column_does_not_widen_a_contract():
    policy = "declare: [{select: m, columns: {email: {pii: true}}}]"
    node = project(model("m", columns={"id": "int"}, contract=True), policy=policy).nodes["model.shop.m"]
    assert [found.name for found in node.columns] == ["id"]


@pytest.mark.parametrize("text", ["", "# nothing yet\n", "---\n", "version: 1\nrules:\n  # pii: warn\n"])
def test_an_empty_file_is_valid(text):
    assert parse_policy(text).policy == Policy(path="weir.yml")


def test_anchors_and_merge_keys():
    text = "declare:\n  - &base {select: a, owner: x}\n  - {<<: *base, select: b}\n"
    found = [(entry.selection.selectors, entry.table.values) for entry in parse_policy(text).declarations]
    assert found == [(("a",), {"owner": "x"}), (("b",), {"owner": "x"})]


def test_a_byte_order_mark_and_windows_line_ends(tmp_path):
    path = tmp_path / "weir.yml"
    path.write_bytes(FULL.replace("\n", "\r\n").encode("utf-8-sig"))
    assert read_policy(path).policy == parse_policy(FULL, str(path)).policy


ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("version: 1\nenforse: nowhere", r"weir.yml:2: .*`enforse`\n.*`enforce`"),
        ("cost:\n\n  scan_buget: 1 GB", r"weir.yml:3: .*`cost.scan_buget`\n.*`scan_budget`"),
        ("declare:\n- select: a\n  columns:\n    c: {pi: true}", r"weir.yml:4: .*`declare.columns.c.pi`\n.*`pii`"),
        ("rules: {}\nrules: {}", r"weir.yml:2: .*`rules`"),
        ("rules: {pii: warn, PII: off}", "`rules.PII`"),
        ("version: 2", "`version`"),
        ("enforce: true", "nowhere, everywhere"),
        ("enforce: {select: []}", "`enforce`"),
        ("enforce:\n  select:\n  targets: [prod]", "weir.yml:2: `enforce.select`"),
        ("declare: [{select: a, columns: {c: {pii: }}}]", "`declare.columns.c.pii`"),
        ("rules: {pii: error}", "fail, warn or off"),
        ("rules: [pii]", "`rules`"),
        ("lineage: {min_coverage: 95}", "0.95 or 95%"),
        ("lineage: {min_coverage: .nan}", "`lineage.min_coverage`"),
        ("layers: [a, A]", "`layers`"),
        ("published: [tag: gold]", "tag:name"),
        ("cost:\n  scan_budget: 1,500 GB", "ambiguous"),
        ("cost:\n  scan_budget: \"{{ env_var('B') }}\"", "weir.yml:2: `cost.scan_budget`"),
        ("cost:\n  scan_budget: {{ var('b') }}", "weir.yml"),
        ("declare: [{owner: x}]", "`select`"),
        ("declare:\n  owner: x\n  select: a\n  erasure: wipe", "weir.yml:4: `declare.erasure`"),
        ("cost:\n  owners:\n    Finance:\n      daily_budget: 2 USD", "weir.yml:4: .*cost.scan_price"),
        ("acknowledge:\n- {change: c0123456789a, owner: x}", "weir.yml:2: .*reason"),
        ("declare:\n- select: a\n  waive: {rule: a, rule: b}", "weir.yml:3: .*`rule`"),
        pytest.param("a: &a [*a]", "20 levels", id="an alias inside itself"),
        pytest.param("[" * 500_000, "nest", id="deeper than the C stack"),
        ("declare:\n- select: a\n  waive:\n  - {rule: pii}", "weir.yml:4: .*reason.*owner.*until"),
        ("declare: [{select: a, waive: [{until: 2027-02-30}]}]", "day is out of range"),
        ("rules:\n\tpii: warn", "weir.yml:2: .*YAML"),
        ("just words", "weir.yml:1: .*just words"),
        ("a: 1\n---\nb: 2", "YAML"),
        ("a: !!int x", "YAML"),
        pytest.param("a: " + "[" * 30 + "]" * 30, "20 levels", id="deep"),
        pytest.param("- " * 30 + "x", "20 levels", id="deep with no brackets"),
        pytest.param("- " * 2000 + "x", "20 levels", id="deeper than Python"),
        pytest.param(ALIASES, "100,000", id="aliases"),
    ],
)
def test_what_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        parse_policy(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\npublished: [ordres]", r"weir.yml:2: selector `ordres`.*\n.*`orders`"),
        ("enforce: {select: tag:glod}", "`tag:gold`"),
        ("declare: [{select: orders, pin_schema: true}]", "`pin_schema`.*sources"),
    ],
)
def test_what_is_refused_against_the_project(text, message):
    with pytest.raises(InputError, match=message):
        project(*NODES, policy=text)


@pytest.mark.parametrize(
    ("content", "message"),
    [(FULL.encode("utf-16"), "UTF-8"), (b"#" * (MAX_POLICY_BYTES + 1), "1,000,000")],
    ids=["utf-16", "large"],
)
def test_files_that_are_refused(tmp_path, content, message):
    (tmp_path / "weir.yml").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_policy(tmp_path / "weir.yml")


@settings(derandomize=True, database=None, deadline=None, max_examples=100)
@given(
    st.integers(0, len(FULL)), st.integers(0, 12), st.sampled_from(["", "~", "[]", "{}", "7", ": ", "\n", "- ", "!"])
)
def test_an_edited_file_is_read_or_refused_by_name(start, length, insert):
    try:
        named = parse_policy(FULL[:start] + insert + FULL[start + length :]).policy.path
    except InputError as error:
        named = error.subject
    assert named.startswith("weir.yml")


def test_scalars_are_read_as_in_yaml_1_2():
    parsed = parse_policy("enforce: {targets: [no, on, 1:30]}\ncost: {scan_budget: 010, region: NO, runs_per_day: 1e1}")
    assert (parsed.policy.enforce.targets, parsed.policy.region) == (("no", "on", "1:30"), "NO")
    assert (parsed.budgets, parsed.runs_per_day) == ({"scan_budget": 10}, 10)


def test_settings_can_be_compared_where_a_column_is_named_by_a_number():
    text = "declare: [{select: a, columns: {2024: {pii: %s}, b: {pii: true}}}]"
    assert settings_of(parse_policy(text % "true")) != settings_of(parse_policy(text % "false"))
