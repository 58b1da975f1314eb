"""Expands every form of `*` into columns."""

import fnmatch
import re
from collections.abc import Callable, Iterator
from itertools import repeat
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace
from sqlglot import exp

from dbt_weir.sql import values
from dbt_weir.sql.scope import Found, Scope, Slot, Source, name_of, parts_of
from dbt_weir.sql.shapes import Rest
from dbt_weir.sql.values import Value

Evaluate = Callable[[exp.Expr, Scope], Value]

_LIKE_TO_GLOB = str.maketrans({"%": "*", "_": "?", "*": "[*]", "?": "[?]", "[": "[[]"})
_MAX_REPEATS = 5


class Output(Struct, frozen=True, gc=False):
    """One column of a select list, with what made it: a source's column under a star, or an expression."""

    name: str
    value: Value
    source: Source | None = None
    position: int | None = None
    expression: exp.Expr | None = None


class Expansion(NamedTuple):
    outputs: list[Output]
    rests: list[Rest]

    @property
    def unlisted(self) -> Rest | None:
        return next((rest for rest in self.rests if not rest.listed), None)


def is_star(node: exp.Expr) -> bool:
    if isinstance(node, exp.Not | exp.Like | exp.ILike | exp.SimilarTo | exp.Glob | exp.Column):
        return isinstance(node.this, exp.Star) or (not isinstance(node, exp.Column) and is_star(node.this))
    return isinstance(node, exp.Star) or (isinstance(node, exp.Dot) and isinstance(node.expression, exp.Star))


def is_unpacked(columns: exp.Expr) -> bool:
    """Whether COLUMNS(...) stands for all of its columns at once, and not for each in turn."""
    call = columns.parent
    return bool(columns.args.get("unpack")) or (isinstance(call, exp.Anonymous) and call.name.lower() == "unpack")


def expand(node: exp.Expr, scope: Scope, evaluate: Evaluate) -> Expansion:
    if isinstance(node, exp.Star):
        return _modified(everything(scope), node, scope, evaluate)
    if isinstance(node, exp.Column):
        return _modified(_qualified(parts_of(node, scope.dialect)[:-1], scope), node.this, scope, evaluate)
    if isinstance(node, exp.Dot):
        return _modified(fields(evaluate(node.this, scope)), node.expression, scope, evaluate)
    if isinstance(node, exp.Columns):
        return _columns(node.this, scope, evaluate)
    if isinstance(node, exp.Like | exp.ILike) and node.expression.is_string:
        pattern = _like(node.expression.name, isinstance(node, exp.ILike))
        negated = bool(node.args.get("negate"))
        return _matching(expand(node.this, scope, evaluate), lambda name: bool(pattern.fullmatch(name)) != negated)
    return Expansion([], [Rest("this form of star is not modelled")])


def fields(struct: Value) -> Expansion:
    members = values.spread(struct)
    if members is None:
        return Expansion([], [Rest("a struct", struct=struct)])
    return Expansion([Output(name, value) for name, value in members], [])


def everything(scope: Scope) -> Expansion:
    sources = [source for source in scope.sources if not source.is_semi_joined]
    leading: set[Slot] = set()
    outputs: list[Output] = []
    for source in sources:
        for owner, i in source.leading if scope.dialect.using_first else ():
            if i not in owner.shadowed and (owner, i) not in leading:
                leading.add((owner, i))
                outputs.append(Output(owner.names[i], owner.merged[i], owner, i))
        if source.element and not source.names:
            outputs.append(Output(source.alias, source.element))
        elif source.merged or source.shadowed:
            outputs += (
                replace(output, value=source.merged.get(index) or output.value)
                for output in _own(source)
                if (index := output.position or 0) not in source.shadowed and (source, index) not in leading
            )
        else:
            outputs += _own(source)
    return Expansion(outputs, [rest for source in sources for rest in source.rests])


def _own(source: Source) -> Iterator[Output]:
    outputs = map(Output, source.names, source.values, repeat(source), range(len(source.names)))
    return (output for output in outputs if output.position not in source.hidden) if source.hidden else outputs


def _qualified(parts: list[str], scope: Scope) -> Expansion:
    key = tuple(part.lower() for part in parts)
    for source in scope.sources:
        if key in ((source.alias,), source.key[-len(key) :]):
            return Expansion(list(_own(source)), list(source.rests))
    return fields(scope.find(parts).value)


def _modified(expansion: Expansion, star: exp.Expr, scope: Scope, evaluate: Evaluate) -> Expansion:
    outputs, rests = expansion
    if ilike := star.args.get("ilike"):
        pattern = _like(ilike.name, ignore_case=True)
        outputs, rests = _matching(expansion, lambda name: bool(pattern.fullmatch(name)))
    if excluded := star.args.get("except_"):
        if any(column.text("table") for column in excluded) and any(source.merged for source in scope.sources):
            return Expansion([], [Rest("excluding one table's column beside USING is not modelled")])
        outputs, rests = exclude(Expansion(outputs, rests), excluded)
        for path in (column.parts for column in excluded if isinstance(column, exp.Column) and column.table):
            outputs = [_without_field(output, [part.name.lower() for part in path], scope) for output in outputs]
    for alias in star.args.get("replace") or ():
        name = name_of(alias.args["alias"], scope.dialect)
        _substitute(outputs, rests, name, Output(name, evaluate(alias.this, scope), expression=alias.this))
    # All renames happen at once, so two columns can swap names.
    before = list(outputs)
    for alias in star.args.get("rename") or ():
        new = name_of(alias.args["alias"], scope.dialect)
        places = [index for index, output in enumerate(before) if _is_named(output, alias.this)]
        for index in places:
            outputs[index] = replace(before[index], name=new)
        if not places:
            outputs.append(Output(new, evaluate(alias.this, scope)))
        rests = _without(rests, {alias.this.name.lower()})
        scope.aliases[new.lower()] = Found(outputs[places[0] if places else -1].value)
    return Expansion(outputs, rests)


def _is_named(output: Output, column: exp.Expr) -> bool:
    table = column.text("table").lower()
    return output.name.lower() == column.name.lower() and table in ("", output.source and output.source.alias)


def _without_field(output: Output, path: list[str], scope: Scope) -> Output:
    """Drop one field of a struct and keep the rest, as Spark's `* except (contact.email)` does."""
    if output.name.lower() != path[0] or scope.source(path[0]):
        return output
    members = fields(output.value)
    if members.rests or len(path) > 2:
        return Output(output.name, values.derive([output.value]))
    return Output(output.name, values.struct([(m.name, m.value) for m in members.outputs if m.name.lower() != path[1]]))


def exclude(expansion: Expansion, columns: list[exp.Expr]) -> Expansion:
    gone = {(column.text("table").lower(), column.name.lower()) for column in columns}
    outputs = [
        output
        for output in expansion.outputs
        if ("", output.name.lower()) not in gone
        and (output.source is None or (output.source.alias, output.name.lower()) not in gone)
    ]
    return Expansion(outputs, _without(expansion.rests, {name for _, name in gone}))


def _substitute(outputs: list[Output], rests: list[Rest], name: str, new: Output) -> None:
    index = next((i for i, output in enumerate(outputs) if output.name.lower() == name.lower()), len(outputs))
    # DuckDB keeps only the first of the columns that have this name.
    outputs[index:] = [new, *(output for output in outputs[index + 1 :] if output.name.lower() != name.lower())]
    rests[:] = _without(rests, {name.lower()})


def _without(rests: list[Rest], names: set[str]) -> list[Rest]:
    return [replace(rest, excluded=rest.excluded | names) for rest in rests]


def _columns(selector: exp.Expr, scope: Scope, evaluate: Evaluate) -> Expansion:
    """Expand DuckDB's COLUMNS(...)."""
    if is_star(selector):
        return expand(selector, scope, evaluate)
    if isinstance(selector, exp.Array) and all(member.is_string for member in selector.expressions):
        listed = {member.name.lower() for member in selector.expressions}
        return _matching(everything(scope), lambda name: name.lower() in listed)
    # Python and DuckDB's RE2 agree on plain patterns, but differ on groups, classes and nested repeats.
    if selector.is_string and not re.search(r"\[:|\\p|\(\?[^i:]|\)[*+{]", selector.name) and _is_quick(selector.name):
        try:
            pattern = re.compile(selector.name)
        except re.error:
            return Expansion([], [Rest("the pattern in COLUMNS(...) could not be read")])
        return _matching(everything(scope), lambda name: bool(pattern.search(name)))
    return Expansion([], [Rest("this form of COLUMNS(...) is not modelled")])


def _is_quick(pattern: str) -> bool:
    """Whether Python can match the pattern quickly. It backtracks, so each repeat or group multiplies the work."""
    alternatives = [pattern] if "(" in pattern else pattern.split("|")
    return all(len(re.findall(r"\(\??|[*+?{]", part)) <= _MAX_REPEATS for part in alternatives)


def _matching(expansion: Expansion, matches: Callable[[str], bool]) -> Expansion:
    return Expansion([output for output in expansion.outputs if matches(output.name)], expansion.rests)


def _like(pattern: str, ignore_case: bool) -> re.Pattern[str]:
    # fnmatch writes a pattern that cannot backtrack without end.
    text = fnmatch.translate(pattern.translate(_LIKE_TO_GLOB))
    return re.compile(text, re.IGNORECASE if ignore_case else 0)
