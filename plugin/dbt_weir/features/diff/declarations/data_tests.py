"""Changes to a node's data tests and unit tests."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from dbt_weir.features.diff.change import COMPATIBLE, CONDITIONAL, NOTHING, Change, Effect, What, of_columns
from dbt_weir.features.diff.queries.edits import origin_of, spellings, without_noise
from dbt_weir.features.diff.states.sides import Pair, Sides
from dbt_weir.features.diff.states.template_text import respelled, tokens
from dbt_weir.project.node_details import NodeTest
from dbt_weir.project.values import scalar

_DEFAULTS = {
    "severity": "error",
    "error_if": "!=0",
    "warn_if": "!=0",
    "fail_calc": "count(*)",
    "where": "",
    "limit": "",
}


def test_changes(pair: Pair) -> Iterator[Change]:
    """A test that came or went with its column is part of that column's change."""
    return _compare(pair.sides, pair.old.id, pair.new.id, pair.added, pair.removed)


def project_test_changes(sides: Sides) -> Iterator[Change]:
    """Compare the singular tests that read no node."""
    return _compare(sides, "", "", set(), set())


def _compare(sides: Sides, old_id: str, node: str, added: set[str], removed: set[str]) -> Iterator[Change]:
    renames = sides.renames[node]
    before, after = list(sides.base.tests.get(old_id, ())), list(sides.head.tests.get(node, ()))
    if node in sides.new_versions:
        # A singular test reads the version that its `ref` gets, so a new version does not drop it.
        before, after = ([test for test in tests if not test.is_singular] for tests in (before, after))
    if before == after and sides.same_macros and not sides.changed_functions and not any(t.is_singular for t in after):
        return

    def subject(test: NodeTest, is_old: bool) -> tuple[str, str]:
        column = (test.column or "").lower()
        return test.kind, renames.get(column, column) if is_old else column

    # A test's id is made from its arguments, so an edited one is matched by what it tests.
    for is_same in (lambda a, b: a.id == b.id, lambda a, b: a.arguments == b.arguments, lambda a, b: True):
        for old in list(before):
            if new := next((t for t in after if subject(t, False) == subject(old, True) and is_same(old, t)), None):
                before.remove(old)
                after.remove(new)
                yield from _edited(sides, node, old, new)
    for old in before:
        if (old.column or "").lower() not in removed:
            message, identity = f"lost its test {old.kind}", ["lost", old.kind, old.arguments]
            loosens = _is_gating(sides, old)
            yield Change(node, What.TEST, CONDITIONAL, message, old.column, identity=identity, loosens=loosens)
    for new in after:
        blocks = _setting(new, "severity") == "error"
        grade = CONDITIONAL if blocks and (new.column or "").lower() not in added else COMPATIBLE
        message = f"has a new test, {new.kind}, which {'can stop a build' if blocks else 'only warns'}"
        identity = [message, new.arguments]
        yield Change(node, What.TEST, grade, message, new.column, identity=identity, affected=(new.id,), tightens=True)


def _is_gating(sides: Sides, test: NodeTest) -> bool:
    """Whether the test's failure, in the base, stops a published or gated model from being built or published."""
    is_strict = _setting(test, "severity") == "error" and not test.id.startswith("unit_test.")
    return is_strict and not sides.guarded.isdisjoint(test.parents)


def _fails_sooner(before: str, after: str) -> bool:
    """Of two values of `error_if`, whether the new one holds for every count of failures that the old one does."""
    was, now = (re.fullmatch(r">(=?)(\d{1,18})", re.sub(r"^(?:!=|<>)0$", ">0", text)) for text in (before, after))
    return bool(was and now and int(now[2]) - len(now[1]) <= int(was[2]) - len(was[1]))


def _is_narrower(name: str, was: float | None, now: float | None) -> bool:
    """Whether a test's lower bound rose or its upper bound fell."""
    sign = {"min": 1, "max": -1}.get(name.partition("_")[0])
    return sign is not None and now is not None and (was is None or sign * (now - was) > 0)


def _setting(test: NodeTest, name: str) -> str:
    value = scalar(test.settings.get(name)) or _DEFAULTS[name]
    return " ".join(tokens(value)) if name == "where" else "".join(value.lower().split())


def _edited(sides: Sides, node: str, old: NodeTest, new: NodeTest) -> Iterator[Change]:
    def change(message: str, identity: object = None, effect: Effect = NOTHING, tightens: bool = False) -> Change:
        message = f"has a test, {new.kind}, {message}"
        identity = [message, identity, new.arguments]
        plain = Change(node, What.TEST, CONDITIONAL, message, new.column, effect, identity, affected=(new.id,))
        return replace(plain, tightens=tightens, loosens=not tightens and _is_gating(sides, old))

    found = []
    for name in _DEFAULTS:
        before, after = _setting(old, name), _setting(new, name)
        jinja = sides.base.by_target(old.id, name) if before != after else None
        if before == after or (jinja and "target" in jinja and jinja == sides.head.by_target(new.id, name)):
            continue
        if name == "severity":
            message = "that now only warns" if after == "warn" else "that now blocks where it warned"
            found.append(change(message, tightens=after == "error"))
        elif name == "where":
            found.append(change("that looks at other rows", [before, after], tightens=not after))
        else:
            tightens = after == _DEFAULTS[name] or (name.endswith("_if") and _fails_sooner(before, after))
            edit = change(f"whose {name} went from {before or 'none'} to {after or 'none'}", tightens=tightens)
            found.append(replace(edit, loosens=False) if name == "warn_if" else edit)
    renames = sides.renames[node]
    for name in sorted(old.arguments.keys() | new.arguments.keys()):
        was, now = old.arguments.get(name), new.arguments.get(name)
        if _renamed(was, renames) == now or was == now:
            continue
        if name == "values" and isinstance(was, list) and isinstance(now, list):
            # The values are not shown: they may be personal.
            more, fewer = {*map(str, now)} - {*map(str, was)}, {*map(str, was)} - {*map(str, now)}
            parts = [f"{verb} by {len(values)}" for verb, values in (("widened", more), ("narrowed", fewer)) if values]
            # Readers may not know what to do with a new value.
            effect = of_columns(new.column) if more and new.column else NOTHING
            tightens = not more and new.kind == "accepted_values"
            found += [change(f"whose list of values was {' and '.join(parts)}", was, effect, tightens)] if parts else []
        elif isinstance(was, int | float | None) and isinstance(now, int | float | None):
            message = f"whose {name} went from {was} to {now}".replace("None", "none")
            found.append(change(message, tightens=_is_narrower(name, was, now)))
        else:
            found.append(change(f"with another `{name}`", was))
    if not found and (query := _query_edit(sides, old, new)):
        found.append(change(f"whose query changed, through {query[0]}", query[1]))
    yield from found


def _renamed(argument: object, renames: dict[str, str]) -> object:
    if isinstance(argument, list):
        return [_renamed(item, renames) for item in argument]
    return renames.get(argument.lower(), argument) if isinstance(argument, str) else argument


def _words(sql: str, renames: dict[str, str]) -> list[str]:
    """Split SQL into tokens, with each name in lower case and as the head calls it. String literals are left alone."""
    return [
        token
        if "'" in token or " " in token
        else re.sub(r"\w+", lambda word: renames.get(word[0], word[0]), token.lower())
        for token in tokens(sql)
    ]


def _query_edit(sides: Sides, old: NodeTest, new: NodeTest) -> tuple[str, object] | None:
    """Return what caused a difference in the test's SQL, and a value that identifies the difference."""
    if new.id.startswith("unit_test."):
        return None
    if (functions := sides.changed_calls(new.id)) and not any(map(sides.inlines, new.parents)):
        return f"the function {min(functions)}", [functions, tokens(sides.head.source_text(new.id) or "")]
    if old.sql and old.sql == new.sql:
        return None
    before, after = sides.base.template(old.id), sides.head.template(new.id)
    # A test that only follows a column's new name has not changed.
    renames = {was: now for key in new.parents for was, now in sides.renames.get(key, {}).items()}
    is_same_text = not new.is_singular or _words(before.text, renames) == _words(after.text, renames)
    origin = origin_of(before, replace(after, text=before.text) if is_same_text else after)
    if not (old.sql and new.sql) or old.arguments != new.arguments or any(map(sides.inlines, new.parents)):
        return (origin, [tokens(after.text), after.macros]) if origin else None
    successors = [(key, sides.counterpart(key, new.parents)) for key in old.parents]
    sql = without_noise(sides, respelled(old.sql, spellings(sides, successors)), new.sql, before, after, True)
    if _words(sql, renames) == _words(new.sql, renames):
        return None
    nodes = sides.new.project.nodes
    ids_by_relation = {name: key for key in new.parents if key in nodes for name in nodes[key].relations}
    return origin or "a var", tokens(respelled(new.sql, ids_by_relation))
