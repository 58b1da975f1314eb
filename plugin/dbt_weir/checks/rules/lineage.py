"""Lineage: every column can be traced to its sources, and every gap is reported."""

import re
from collections.abc import Iterator
from functools import lru_cache

from dbt_weir.analysis.facts import Model
from dbt_weir.analysis.lineage import STAR, Gap
from dbt_weir.analysis.node_columns import NotAnalysed
from dbt_weir.analysis.own_macros import own_macros_by_id
from dbt_weir.checks.common import JINJA_COMMENT, gap_reason
from dbt_weir.checks.rule import FAIL, WARN, Problem, rule, unverified
from dbt_weir.project.model import Kind
from dbt_weir.sql.shapes import HardcodedRelation

# A comment ends the search at the next `/*`, since a glob such as 'in/*.csv' opens one that is never closed.
_JINJA_AND_COMMENTS = re.compile(
    r"\{#.*?(?:#\}|\Z)|\{\{.*?(?:\}\}|\Z)|\{%.*?(?:%\}|\Z)|/\*(?:(?!/\*).)*?\*/|--[^\n]*", re.DOTALL
)
# The calls that give a template a relation, and give dbt no dependency on it.
_LOOKUP = re.compile(
    r"\b(adapter\.get_relation|api\.Relation\.create|get_relations_by_(?:pattern|prefix)|adapter\.list_relations\w*)\s*\("
)
_VAR = re.compile(r"\b(?:env_)?var\s*\(")
_HOW_TO_MAKE_READABLE: dict[NotAnalysed | None, str] = {
    NotAnalysed.NOT_COMPILED: (
        "run `dbt compile`; `dbt parse`, `dbt run-operation` and `--select` leave models with no SQL"
    ),
    NotAnalysed.UNREADABLE: "fix the SQL; if the warehouse accepts it, rewrite that part or waive the rule",
}


@rule("lineage/unreadable-sql", default=FAIL)
def sql_can_be_read(model: Model) -> Iterator[Problem]:
    """A model's compiled SQL must be there, and must parse.

    Every other check reads it. Where it cannot be read, the model is unverified, and so is each model that takes a
    column from it. The rest of the project is still checked.

    A Python model's columns may hold whatever its parents hold, or anything at all if its code queries the session,
    opens a file or imports a network client. If a manifest came without the plugin's weir.json, it shows one branch of
    an incremental model, and the other is unverified.
    """
    if fix := _HOW_TO_MAKE_READABLE.get(model.columns.not_analysed):
        yield unverified("", model.columns.reason, fix)
    elif error := model.node.code.error:
        fix = "build the model once, or have its macros query nothing while `weir_analysis` is true"
        yield unverified("", f"dbt could not compile one of its branches: {error}", fix)
    elif gap := next((gap for gap in model.gaps.values() if gap.unread), None):
        name = model.facts.node(gap.cause).name
        fix = f"make {name} readable first"
        yield unverified(f"takes columns from {name}", gap.reason, fix, cause=gap.cause, near=(name,))


def _hardcoded_relations(model: Model) -> list[HardcodedRelation]:
    return list(dict.fromkeys(relation for query in model.columns.branches for relation in query.hardcoded_relations))


@rule("lineage/hardcoded-relation", default=FAIL)
def tables_are_refs_or_sources(model: Model) -> Iterator[Problem]:
    """A table must be read through `ref()` or `source()`.

    dbt cannot order, defer or redirect a name that is written by hand, and such a name has no tags or partitions.
    Lineage stops there, and only the model that reads it is reported. A file, a table function, or a name that a macro
    or a variable supplies, is a warning. The warehouse's own catalog tables are exempt.

    dbt does not track a table that a macro finds with `adapter.get_relation` or the like, so it may build the model
    before that table. To keep the lookup, add the comment `-- depends_on: {{ ref('orders') }}` to the model.
    """
    for relation in _hardcoded_relations(model):
        fix = _how_to_declare(relation, model)
        if relation.is_made_by_a_hook:
            what, severity = "which its pre-hook or header makes, and lineage cannot follow", WARN
        elif _is_written_by_hand(relation, model.node.raw_code):
            what, severity = "a name written by hand", FAIL
        elif in_jinja := _how_to_fix_in_jinja(relation, model):
            what, severity, fix = "a dependency that dbt does not know of", WARN, in_jinja
        else:
            what, severity = "which is not a ref or a source", WARN
        yield Problem(
            f"reads {relation.text}, {what}", fix, severity=severity, subject=relation.name, near=(relation.name,)
        )


def _is_written_by_hand(relation: HardcodedRelation, raw_code: str) -> bool:
    before = r"\." if relation.text != relation.name else r"(?:\bfrom|\bjoin|,)\s*"
    pattern = rf"""{before}["'`\[]?{re.escape(relation.name)}(?!\w)"""
    return not relation.is_file and bool(re.search(pattern, _without_jinja(raw_code), re.IGNORECASE))


@lru_cache(maxsize=1)
def _without_jinja(raw_code: str) -> str:
    return _JINJA_AND_COMMENTS.sub(" ", raw_code)


def _how_to_declare(relation: HardcodedRelation, model: Model) -> str:
    if relation.is_made_by_a_hook:
        return "make it a CTE or a model of its own"
    call = _call_for(relation, model)
    return f"use {call}" if call else "use ref() if it is a model; otherwise declare it as a source"


def _how_to_depend(relation: HardcodedRelation, model: Model) -> str:
    if call := _call_for(relation, model):
        return f"add `-- depends_on: {{{{ {call} }}}}` to this model"
    return "declare it as a source, and add `-- depends_on: {{ source(...) }}` to this model"


def _call_for(relation: HardcodedRelation, model: Model) -> str | None:
    if not relation.node:
        return None
    known = model.facts.node(relation.node)
    if known.kind is Kind.SOURCE:
        return "source('{}', '{}')".format(*known.name.split(".", 1))
    return f"ref('{known.base_name}', v='{known.version}')" if known.version else f"ref('{known.name}')"


def _how_to_fix_in_jinja(relation: HardcodedRelation, model: Model) -> str | None:
    """Return the fix for a name that Jinja supplies. Templates are only searched, so the macro named is a lead."""
    if relation.is_file or relation.text.endswith("()"):
        return None
    code = model.node.raw_code
    macros = {f"its macro {key.rpartition('.')[2]}": text for key, text in own_macros_by_id(model.facts, code).items()}
    name = relation.name.lower()
    read = re.compile(rf"""\b(?:from|join)\s+(?:\S*\.)?["'`\[]?{re.escape(name)}(?![\w.])""")
    for who, text in macros.items():
        if name in text.lower() and read.search(_without_jinja(text).lower()):
            return f"{who} spells the name; there, {_how_to_declare(relation, model)}"
    for who, text in {"it": code, **macros}.items():
        if call := _LOOKUP.search(JINJA_COMMENT.sub("", text)):
            return f"{_how_to_depend(relation, model)}; {who} calls {call[1]}, which dbt does not track"
    if macros or _VAR.search(code):
        return f"{_how_to_depend(relation, model)}; a macro or a variable supplies the name"
    return None


@rule("lineage/coverage", default=WARN)
def columns_can_be_traced(model: Model) -> Iterator[Problem]:
    """Enough of each model's columns must resolve to the sources that they come from.

    Tags and impact cannot follow a column that does not. With `lineage.min_coverage` in weir.yml, a model below that
    share fails; without it, any unresolved column is a warning. `weir lineage` gives the reason for each column.

    A star over a source whose columns are unknown needs `dbt docs generate` or `pin_schema: true`. A name that several
    such sources could supply must be qualified, and a pivot must list its values. A table or a value that a hook or
    `sql_header` fills must move into the query.

    weir does not follow `MATCH_RECOGNIZE`, `CONNECT BY`, `JSON_TABLE`, `IDENTIFIER()`, a table function that is handed
    a table, Redshift's `UNPIVOT` of an object, or DuckDB's recursive `unnest` and `COLUMNS` with a lambda. Rewrite that
    part, or waive the rule.
    """
    threshold, gaps = (
        model.policy.min_coverage,
        [gap for gap in model.gaps.values() if not gap.unread and not gap.traced],
    )
    if threshold is None:
        gaps = [gap for gap in gaps if not _is_a_hardcoded_relation(gap, model)]
    if gaps and (threshold is None or _coverage(model, gaps) < threshold):
        yield _unresolved(model, gaps)


def _coverage(model: Model, gaps: list[Gap]) -> float:
    return 0 if model.gaps.get(STAR) in gaps else 1 - len(gaps) / len(model.columns.shape.names)


def _unresolved(model: Model, gaps: list[Gap]) -> Problem:
    if model.gaps.get(STAR) in gaps:
        gap, what, near = model.gaps[STAR], "columns that cannot be listed", [STAR]
    else:
        gap, what = gaps[0], f"{len(gaps)} of {len(model.columns.shape.names)} columns unresolved"
        near = [column for column, found in model.gaps.items() if found is gap]
    fix, severity = _how_to_resolve(model, gap), WARN if model.policy.min_coverage is None else FAIL
    return Problem(f"has {what}: {gap_reason(model, gap)}", fix, severity=severity, cause=gap.cause, near=tuple(near))


def _is_a_hardcoded_relation(gap: Gap, model: Model) -> bool:
    """lineage/hardcoded-relation already reports such a gap."""
    return any(relation.text in gap.reason for relation in _hardcoded_relations(model.facts.model(gap.cause)))


def _how_to_resolve(model: Model, gap: Gap) -> str:
    if model.facts.node(gap.cause).python:
        return "lineage cannot see into Python; tag its personal columns, and waive the rule"
    if "values come from the data" in gap.reason:
        return "list the pivot's values, or waive the rule"
    if "has a column" in gap.reason or "has no column" in gap.reason:
        return "check that a parent's compiled SQL has the column; if the parent is a source, run `dbt docs generate`"
    if "not known" in gap.reason or "catalog" in gap.reason:
        return "run `dbt docs generate` for a current catalog, or name the columns and their tables in the SQL"
    return "write that part of the SQL with plain, named columns, or waive the rule"
