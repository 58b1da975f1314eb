"""A project with events, orders, metrics and experiments, made with no dbt."""

from builders import exposure, manifest, model
from dbt_weir.project.load import project_from
from diffed import generic

EVENTS = """
select 'seen' as event_name, 1 as event_version, 1 as user_id, 'a' as variant, 'x' as test, now() as happened_at,
    'unknown_event' as rejection_reason
"""
TAXONOMY = [{"name": "seen", "version": 1, "required": ["user_id"]}]
EVEN = {"control": 0.5, "b": 0.5}


def events(taxonomy=TAXONOMY, sql=EVENTS, name="events", **meta):
    return model(name, sql, meta={"event_taxonomy": taxonomy, "event_time_column": "happened_at", **meta})


def ratio_test(expected=EVEN, on="events", **arguments):
    return generic(on, "variant", "weir_sample_ratio", {"expected": expected, "unit": "user_id", **arguments})


def experiment(name="trial", owner="sales", **meta):
    usual = {
        "exposure_event": "seen",
        "assignment_unit": "user_id",
        "allocation": EVEN,
        "primary_metric": "buyers",
        "guardrail_metrics": ["revenue"],
        "dashboard": "board",
    }
    said = {key: value for key, value in {**usual, **meta}.items() if value is not None}
    return {**exposure(name, "orders", owner=owner), "config": {"meta": said}}


def where(template):
    return {"where_filters": [{"where_sql_template": template}]}


def simple(measure, template=None, **use):
    return {
        "type": "simple",
        "type_params": {"measure": {"name": measure, **use}},
        "filter": template and where(template),
    }


def ratio(numerator, denominator, **more):
    sides = {"numerator": {"name": numerator, **more}, "denominator": {"name": denominator}}
    return {"type": "ratio", "type_params": sides}


IS_WEB = "{{ Dimension('order__channel') }} = 'web'"
MEASURES = [
    {"name": "users", "agg": "count_distinct", "expr": "user_id"},
    {"name": "amount", "agg": "sum"},
    {"name": "orders", "agg": "count", "expr": 1},
    {"name": "large", "agg": "sum_boolean", "expr": "amount > 60 -- euros"},
    {"name": "average_amount", "agg": "average", "expr": "amount"},
    {"name": "by_day", "agg": "sum", "expr": "amount", "agg_time_dimension": "ordered_on"},
    {"name": "median_amount", "agg": "median", "expr": "amount"},
    {"name": "channels", "agg": "count_distinct", "expr": "channel"},
    {"name": "balance", "agg": "sum", "expr": "amount", "non_additive_dimension": {"name": "ordered_at"}},
    {"name": "broken", "agg": "sum", "expr": "no_such_column"},
]
ORDERS = {
    "name": "orders",
    "depends_on": {"nodes": ["model.shop.orders"]},
    "defaults": {"agg_time_dimension": "ordered_at"},
    "entities": [
        {"name": "order", "type": "primary", "expr": "order_id"},
        {"name": "user", "type": "foreign", "expr": "user_id"},
    ],
    "dimensions": [
        {"name": "ordered_at", "type": "time"},
        {"name": "ordered_on", "type": "time", "expr": "cast(ordered_at as date)"},
        {"name": "channel", "type": "categorical", "expr": "lower(channel)"},
    ],
    "measures": MEASURES,
}
METRICS = {
    **{measure["name"]: simple(measure["name"]) for measure in MEASURES},
    "buyers": simple("users"),
    "revenue": {**simple("amount"), "config": {"meta": {"north_star": True}}},
    "web_revenue": simple("amount", IS_WEB),
    "web_orders": simple("orders", filter=where(IS_WEB)),
    "web_share": ratio("orders", "orders", filter=where(IS_WEB)),
    "newer_syntax": {
        "type": "simple",
        "type_params": {"expr": "amount", "metric_aggregation_params": {"semantic_model": "orders", "agg": "sum"}},
    },
    "never": simple("amount", "{{ Dimension('order__channel') }} = 'post'"),
    "joined": simple("amount", "{{ Dimension('user__channel') }} = 'web'"),
    "timed": simple("amount", "{{ Dimension('order__ordered_at') }} > '2026-01-01'"),
    "by_metric": simple("amount", IS_WEB + " and {{ Metric('orders', group_by=['user']) }} > 1"),
    "filled": simple("amount", fill_nulls_with=1),
    "offset": ratio("orders", "orders", offset_window={"count": 1, "granularity": "day"}),
    "of_average": ratio("average_amount", "orders"),
    "derived": {"type": "derived", "type_params": {"expr": "revenue * 2"}},
}


def shop(*nodes, adapter="duckdb", relations=None):
    """`relations` maps a model's name to the SQL that stands for its table."""
    given = [model("orders", "select 1 as order_id"), exposure("board", "orders", owner="sales"), *nodes]
    document = manifest(*given, adapter=adapter)
    for name, relation in (relations or {}).items():
        document["nodes"][f"model.shop.{name}"]["relation_name"] = relation
    metrics = {f"metric.shop.{name}": {"name": name, **metric} for name, metric in METRICS.items()}
    return project_from({**document, "metrics": metrics, "semantic_models": {"semantic_model.shop.orders": ORDERS}})
