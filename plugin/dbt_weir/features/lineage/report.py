"""Column lineage as text and as JSON. Both say where it is incomplete."""

from collections.abc import Iterator, Sequence

from dbt_weir.analysis.facts import Model
from dbt_weir.analysis.lineage import ColumnLineage
from dbt_weir.project.model import Project
from dbt_weir.reports.json import encode
from dbt_weir.reports.terminal import Paint, count, plain, safe, some, table
from dbt_weir.reports.text import name_of


def format_lineage(project: Project, models: Sequence[Model], *, paint: Paint = plain) -> str:
    lines, gaps = [], []
    total = resolved = 0
    for model in models:
        columns = model.lineage
        lines += [paint(safe(model.node.name), "strong"), *table(list(_lineage_rows(project, columns)), "  "), ""]
        total += len(columns)
        resolved += sum(column.resolved for column in columns)
        if not all(column.resolved for column in columns):
            gaps.append(model.node.name)
    if not total:
        return "There is no model to list."
    # Rounded down, so that a gap never shows as 100%.
    share = resolved * 1000 // total / 10
    lines.append(f"Resolved {resolved:,} of {count(total, 'column')} ({share:g}%) in {count(len(models), 'model')}.")
    if gaps:
        lines.append(f"{paint('Incomplete', 'unverified')} in {count(len(gaps), 'model')}: {safe(some(gaps))}.")
    return "\n".join(lines)


def _lineage_rows(project: Project, columns: Sequence[ColumnLineage]) -> Iterator[tuple[str, str]]:
    for column in columns:
        parents = list(dict.fromkeys(name_of(project, link.node, link.column) for link in column.parents))
        origins = [name_of(project, origin.node, origin.column) for origin in column.origins]
        origins += (f"external {origin.node}.{origin.column}" for origin in column.external_origins)
        parents = parents or origins
        if not column.resolved:
            yield column.name, f"unresolved: {column.reason}"
        elif not parents:
            yield column.name, "reads no column"
        elif not origins or set(origins) == set(parents):
            yield column.name, f"<- {', '.join(parents)}"
        else:
            yield column.name, f"<- {', '.join(parents)}  (from {', '.join(origins)})"


def lineage_json(models: Sequence[Model]) -> bytes:
    columns = [
        {
            "node": model.node.id,
            "column": column.name,
            "resolved": column.resolved,
            "reason": column.reason,
            "cause": column.cause,
            "parents": [{"node": link.node, "column": link.column, "kind": link.kind} for link in column.parents],
            "origins": [{"node": origin.node, "column": origin.column} for origin in column.origins],
            "external_origins": [{"name": origin.node, "column": origin.column} for origin in column.external_origins],
        }
        for model in models
        for column in model.lineage
    ]
    resolved = sum(bool(column["resolved"]) for column in columns)
    return encode({"coverage": resolved / len(columns) if columns else 0.0, "columns": columns})
