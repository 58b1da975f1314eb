"""Projects made straight from nodes, for the tests of the engine and its reports."""

from datetime import date, datetime, timedelta, timezone

from dbt_weir.analysis.facts import Facts
from dbt_weir.checks.audit import run_audit
from dbt_weir.checks.rule import FAIL, RULES, Rule
from dbt_weir.project.model import Budgets, Code, Cost, Kind, Node, Project
from dbt_weir.project.policy import Policy, Waiver
from dbt_weir.warehouses.connection import Accuracy, Estimate

TODAY = date(2030, 6, 15)


def node(name="orders", kind=Kind.MODEL, **fields):
    defaults = {"path": f"models/{name}.sql", "materialized": "table", "code": Code("select 1 as id")}
    defaults = defaults if kind in (Kind.MODEL, Kind.SNAPSHOT) else {}
    if budgets := {key: fields.pop(key) for key in Budgets.__struct_fields__ if key in fields}:
        fields["budgets"] = Budgets(**budgets)
    return Node(id=f"{kind.value}.shop.{name}", kind=kind, name=name, **{"package": "shop", **defaults, **fields})


def project(*nodes, adapter="duckdb", root=None, **policy):
    by_id = {each.id: each for each in nodes}
    return Project(name="shop", adapter=adapter, nodes=by_id, policy=Policy(**policy), today=TODAY, root=root)


def audit(*nodes, select=None, checks=None, **settings):
    return run_audit(Facts(project(*nodes, **settings)), select, checks)


def waiver(rule, days=100, column=None):
    return Waiver(rule, "agreed for the migration", "finance", TODAY + timedelta(days=days), column)


def scans(ordinary=None, full_refresh=None, accuracy=Accuracy.EXACT, note=""):
    estimates = (None if size is None else Estimate(size, accuracy, "plan", note) for size in (ordinary, full_refresh))
    return Cost("prod", datetime(2030, 6, 14, 3, tzinfo=timezone.utc), *estimates)


def only_rule(monkeypatch, inspect, name="pii/probe", default=FAIL, applies=lambda model: model.node.has_query):
    """Replace the rules that read SQL with one whose problems the test chooses."""
    for other in [rule.name for rule in RULES.values() if rule.check not in ("cost", "policy")]:
        monkeypatch.delitem(RULES, other)
    monkeypatch.setitem(RULES, name, Rule(name, default, inspect, applies))
