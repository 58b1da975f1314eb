"""PIVOT and UNPIVOT, as a clause after a table and as DuckDB's statements."""

import itertools

from msgspec.structs import replace
from sqlglot import exp

from dbt_weir.sql import stars, values
from dbt_weir.sql.expressions import evaluate, evaluate_all
from dbt_weir.sql.scope import Scope, Source, name_of
from dbt_weir.sql.shapes import Rest, Shape
from dbt_weir.sql.stars import Expansion, Output
from dbt_weir.sql.values import Flow, Value


def apply(pivot: exp.Expr, source: Source, outer: Scope) -> Shape:
    scope = Scope(outer.context, outer.ctes, outer.outer)
    scope.sources.append(source)
    outputs, rests = _unpivot(pivot, scope) if pivot.args.get("unpivot") else _pivot(pivot, scope)
    moved = {output.position: index for index, output in enumerate(outputs) if output.source is source}
    scans = [
        replace(scan, links=tuple(replace(c, index=moved[c.index]) for c in scan.links if c.index in moved))
        for scan in source.shape.scans
    ]
    return Shape(
        tuple(output.name for output in outputs),
        tuple(output.value for output in outputs),
        tuple(rests),
        source.shape.rows | scope.rows,
        (*scans, *scope.inner_scans),
    )


def _others(used: list[exp.Expr], scope: Scope) -> Expansion:
    columns: list[exp.Expr] = [exp.column(column.name) for node in used for column in node.find_all(exp.Column)]
    return stars.exclude(stars.everything(scope), columns)


def _pivot(pivot: exp.Expr, scope: Scope) -> Expansion:
    is_statement = pivot.this is not None
    axes = pivot.expressions if is_statement else pivot.args.get("fields") or []
    measures = (pivot.args.get("using") or []) if is_statement else pivot.expressions
    keys = evaluate_all((axis.this if isinstance(axis, exp.In) else axis for axis in axes), scope)
    outputs, rests = _others([*axes, *measures], scope)
    if group := pivot.args.get("group"):
        by_name = {output.name.lower(): output for output in outputs}
        outputs = [by_name.get(key.name.lower()) or Output(key.name, evaluate(key, scope)) for key in group.expressions]
        rests = []
    for value in [*keys, *(output.value for output in outputs)]:
        scope.filter_by(value)

    cells = [values.nullable(values.chosen_by(cell, keys, Flow.ROWS)) for cell in evaluate_all(measures, scope)]
    cells = cells or [values.derive(keys, Flow.ROWS)]
    names = _pivoted_names(pivot, axes, measures, scope)
    if names is None:
        # The pivoted columns are named after values in the data, so their names are not known.
        return Expansion(
            outputs, [*rests, Rest("a pivot whose values come from the data", struct=values.derive(cells))]
        )
    return Expansion([*outputs, *(Output(name, cell) for name, cell in zip(names, itertools.cycle(cells)))], rests)


def _pivoted_names(pivot: exp.Expr, axes: list[exp.Expr], measures: list[exp.Expr], scope: Scope) -> list[str] | None:
    listed = all(
        isinstance(axis, exp.In) and axis.expressions and not axis.find(exp.Query, exp.PivotAny) for axis in axes
    )
    if not axes or not listed:
        return None
    if columns := pivot.args.get("columns"):
        names = [name_of(column, scope.dialect) for column in columns]
        return [f"_{name}" if name.isdigit() and scope.dialect.name == "bigquery" else name for name in names]
    if len(measures) > 1 and not all(measure.alias for measure in measures):
        return None
    labels = [[value.alias_or_name for value in axis.expressions] for axis in axes]
    suffixes = [[measure.alias for measure in measures]] if measures and measures[0].alias else []
    return ["_".join(parts) for parts in itertools.product(*labels, *suffixes)]


def _unpivot(pivot: exp.Expr, scope: Scope) -> Expansion:
    if pivot.this is not None:
        into = pivot.args.get("into")
        entries = pivot.expressions
        label = name_of(into.this, scope.dialect) if into else "name"
        targets = [name_of(target, scope.dialect) for target in into.expressions] if into else ["value"]
    else:
        axis, target = pivot.args["fields"][0], pivot.expressions[0]
        entries, label = axis.expressions, name_of(axis.this, scope.dialect)
        targets = [name_of(name, scope.dialect) for name in target.expressions or [target]]

    groups: list[list[Value]] = []
    consumed: list[exp.Expr] = []
    for entry in entries:
        inner = entry.unalias()
        if isinstance(inner, exp.Columns) or stars.is_star(inner):
            matched = stars.expand(inner, scope, evaluate)
            if matched.unlisted:
                return Expansion([], [Rest(matched.unlisted.reason)])
            groups += ([output.value] for output in matched.outputs)
            consumed += (exp.column(output.name) for output in matched.outputs)
        else:
            groups.append(evaluate_all(inner.expressions if isinstance(inner, exp.Tuple) else [inner], scope))
            consumed.append(inner)
    if not groups or any(len(group) != len(targets) for group in groups) or any(c.find(exp.Columns) for c in consumed):
        return Expansion([], [Rest("this form of UNPIVOT is not modelled")])

    cells = [Output(name, values.either(c)) for name, c in zip(targets, zip(*groups, strict=True), strict=True)]
    for cell in cells:
        scope.filter_by(cell.value)
    outputs, rests = _others(consumed, scope)
    numbered = any(entry.args["alias"].is_number for entry in entries if entry.args.get("alias"))
    is_bigquery = scope.dialect.name == "bigquery"
    name = Output(label, Value(type="bigint" if numbered and is_bigquery else "text", never_null=True))
    added = [*cells, name] if is_bigquery or pivot.args.get("value_columns_first") else [name, *cells]
    return Expansion([*outputs, *added], rests)
