"""Lineage coverage: every column can be traced, and every gap is named."""

import re
from collections.abc import Iterator
from functools import lru_cache

from dbt_weir.analysis.facts import Model
from dbt_weir.analysis.lineage import STAR, Gap
from dbt_weir.analysis.node_columns import Blind
from dbt_weir.checks.rule import FAIL, WARN, Problem, rule
from dbt_weir.project.model import Kind
from dbt_weir.sql.shapes import HardcodedRelation

# A comment ends the search at the next `/*`, since a glob such as 'in/*.csv' opens one that is never closed.
_JINJA_AND_COMMENTS = re.compile(
    r"\{#.*?(?:#\}|\Z)|\{\{.*?(?:\}\}|\Z)|\{%.*?(?:%\}|\Z)|/\*(?:(?!/\*).)*?\*/|--[^\n]*", re.DOTALL
)


@rule("lineage/unreadable-sql", default=FAIL)
def sql_can_be_read(model: Model) -> Iterator[Problem]:
    """A model's compiled SQL must be there, and must parse.

    Every other check reads it. Where it cannot be read, the model is unverified, and so is each model that takes a
    column from it. The rest of the project is still checked.
    """
    reading = model.reading
    if reading.blind is Blind.NOT_COMPILED:
        fix = "run `dbt compile`; `dbt parse`, `dbt run-operation` and `--select` leave models with no SQL"
        yield Problem(f"could not be checked: {reading.reason}", fix, unverified=True)
    elif reading.blind is Blind.UNREADABLE:
        fix = "fix the SQL; if the warehouse accepts it, rewrite that part or waive the rule"
        yield Problem(f"could not be checked: {reading.reason}", fix, unverified=True)
    elif model.node.code.error:
        fix = "build the model once, or have its macros query nothing while `weir_analysis` is true"
        yield Problem(f"has a branch that dbt could not compile: {model.node.code.error}", fix, unverified=True)
    elif gap := next((gap for gap in model.gaps.values() if gap.unread), None):
        name = model.facts.model(gap.cause).node.name
        message = f"takes columns from {name}, which could not be checked: {gap.reason}"
        yield Problem(message, f"make {name} readable first", unverified=True, cause=gap.cause, near=(name,))


@rule("lineage/hardcoded-relation", default=FAIL)
def tables_are_refs_or_sources(model: Model) -> Iterator[Problem]:
    """A table must be read through `ref()` or `source()`.

    dbt cannot order, defer or redirect a name that is written by hand, and it has no tags or partitions. Lineage takes
    it for an origin, and it is reported only in the model that reads it. A file, a table function, or a name that a
    macro or a variable supplies, is a warning. The warehouse's own catalog tables are exempt.
    """
    strays = dict.fromkeys(stray for query in model.reading.branches for stray in query.strays)
    for stray in strays:
        if stray.is_made_by_a_hook:
            message = f"reads {stray.text}, which its pre-hook or header makes, and lineage cannot follow"
            fix = "make it a CTE or a model of its own"
            yield Problem(message, fix, severity=WARN, subject=stray.name, near=(stray.name,))
            continue
        by_hand = _is_written_by_hand(stray, model.node.raw_code)
        message = f"reads {stray.text}, " + ("a name written by hand" if by_hand else "which is not a ref or a source")
        severity = None if by_hand else WARN
        yield Problem(message, _how_to_declare(stray, model), severity=severity, subject=stray.name, near=(stray.name,))


def _is_written_by_hand(stray: HardcodedRelation, raw_code: str) -> bool:
    lead = r"\." if stray.text != stray.name else r"(?:\bfrom|\bjoin|,)\s*"
    pattern = rf"""{lead}["'`\[]?{re.escape(stray.name)}(?!\w)"""
    return not stray.is_file and bool(re.search(pattern, _bare(raw_code), re.IGNORECASE))


@lru_cache(maxsize=1)
def _bare(raw_code: str) -> str:
    return _JINJA_AND_COMMENTS.sub(" ", raw_code)


def _how_to_declare(stray: HardcodedRelation, model: Model) -> str:
    known = model.facts.model(stray.node).node if stray.node else None
    if known and known.kind is Kind.SOURCE:
        return "use source('{}', '{}')".format(*known.name.split(".", 1))
    return f"use ref('{known.name}')" if known else "use ref() if it is a model; otherwise declare it as a source"


@rule("lineage/coverage", default=WARN)
def columns_can_be_traced(model: Model) -> Iterator[Problem]:
    """Enough of each model's columns must resolve to the sources that they come from.

    Tags and impact cannot follow a column that does not. With `lineage.min_coverage` in weir.yml, a model below that
    share fails; without it, any unresolved column is a warning. `weir lineage` gives the reason for each column.
    """
    threshold = model.policy.min_coverage
    gaps = [gap for gap in model.gaps.values() if not gap.unread and not gap.traced]
    if threshold is None:
        gaps = [gap for gap in gaps if not _is_reported_as_a_stray(gap, model)]
    if not gaps:
        return
    names = model.reading.shape.names
    unlisted = model.gaps.get(STAR) in gaps
    if threshold is not None and (0 if unlisted else 1 - len(gaps) / len(names)) >= threshold:
        return
    gap = model.gaps[STAR] if unlisted else gaps[0]
    cause = model.facts.model(gap.cause)
    what = "columns that cannot be listed" if unlisted else f"{len(gaps)} of {len(names)} columns unresolved"
    where = f"in {cause.node.name}, " if cause.node.has_query and cause.node is not model.node else ""
    yield Problem(
        f"has {what}: {where}{gap.reason}",
        _how_to_resolve(cause, gap),
        severity=None if threshold is None else FAIL,
        cause=gap.cause,
        near=("*",) if unlisted else tuple(key for key, found in model.gaps.items() if found is gap),
    )


def _is_reported_as_a_stray(gap: Gap, model: Model) -> bool:
    branches = model.facts.model(gap.cause).reading.branches
    return any(stray.text in gap.reason for query in branches for stray in query.strays)


def _how_to_resolve(cause: Model, gap: Gap) -> str:
    if cause.node.python:
        return "lineage cannot see into Python; tag its personal columns, and waive the rule"
    if "values come from the data" in gap.reason:
        return "list the pivot's values, or waive the rule"
    if "has a column" in gap.reason or "has no column" in gap.reason:
        return "check that a parent's compiled SQL has the column; if the parent is a source, run `dbt docs generate`"
    if "not known" in gap.reason or "catalog" in gap.reason:
        return "run `dbt docs generate` for a current catalog, or name the columns and their tables in the SQL"
    return "write that part of the SQL with plain, named columns, or waive the rule"
