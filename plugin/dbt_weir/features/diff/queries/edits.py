"""Whether a model's SQL differs at all, judged by its text, and which of its branches can be compared."""

import re
from collections.abc import Iterable, Iterator

from msgspec import Struct

from dbt_weir.features.diff.change import Gap
from dbt_weir.features.diff.queries.untaken_branches import has_hidden_edit
from dbt_weir.features.diff.states.functions import with_old_functions
from dbt_weir.features.diff.states.revision import Template
from dbt_weir.features.diff.states.sides import Pair, Sides
from dbt_weir.features.diff.states.template_text import respelled, tokens, with_watermarks
from dbt_weir.project.graph import named_in_sql
from dbt_weir.project.model import Node

_SAVE_BOTH = "run `weir init`, then `dbt compile` for both states, and keep each weir.json beside its manifest"
_WINDOW_COLUMN = re.compile(r"""\bweir_window\s*\(\s*(?:column\s*=\s*)?["']?([^,"']+)""")
_HIDDEN = "the edit is inside a Jinja `if` that was not taken, and may be taken on another target or with other vars"
_PLACE = ("alias", "database", "schema")


class Branch(Struct, frozen=True):
    old: str
    new: str
    # It is what an incremental run executes.
    ordinary: bool


class Edit(Struct, frozen=True):
    """How two definitions of a query differ."""

    # The branches that both states show. The old SQL has the new one's names for relations, and its watermarks.
    branches: tuple[Branch, ...] = ()
    differs: bool = False
    # "its SQL", "the macro x", "the function x" or "a var".
    origin: str = ""
    # Why a difference in the templates cannot be followed.
    unseen: str | None = None
    gap: Gap | None = None
    # Stands for the edit where the SQL cannot: it is not shown, or it holds a value that moves.
    identity: object = None
    is_moving: bool = False
    window_column: str | None = None


def spellings(sides: Sides, parents: Iterable[tuple[str, str]]) -> dict[str, str]:
    """From each way that the base spells one of these nodes to the way that the head does."""
    old, new = sides.old.project.nodes, sides.new.project.nodes
    return {
        name: new[now].relations[0]
        for before, now in parents
        if before in old and now in new and new[now].relations
        for name in old[before].relations
        if name != new[now].relations[0]
    }


def edit_of(sides: Sides, pair: Pair) -> Edit:
    old, new = pair
    shown = list(_shown(old, new))
    is_whole = len(shown) == 1 + bool(old.incremental and new.incremental and not _is_batched(new))
    functions = sides.changed_calls(new.id)
    is_hidden = is_whole and _has_hidden_edit(sides, pair, shown)
    is_same = is_whole and all(each.old == each.new for each in shown)
    if is_same and not (functions or is_hidden or _window_column(old, new)):
        return Edit(tuple(shown))

    before, after = sides.base.template(old.id), sides.head.template(new.id)
    origin = _origin(before, after, new.python) or (f"the function {min(functions)}" if functions else "")
    branches = tuple(
        Branch(with_old_functions(aligned(sides, pair, each.old, each.new), functions), each.new, each.ordinary)
        for each in shown
    )
    is_same_run = sides.base.invocation == sides.head.invocation and sides.head.invocation is not None
    vars_unknown = None in (before.variables, after.variables) and not is_same_run
    gap = None
    if not (is_whole or origin or new.python) and vars_unknown and new.governed:
        gap = Gap(new.id, f"reads a var, which could have changed: {_why_unseen(old, new, bool(shown))}", _SAVE_BOTH)
    return Edit(
        branches=branches,
        differs=any(each.old != each.new for each in branches),
        origin=origin or ("a var, or a value that Jinja looked up" if after.moves else "a var or the target"),
        unseen=_why_unseen(old, new, bool(shown)) if origin and not is_whole else _HIDDEN if is_hidden else None,
        gap=gap,
        identity=[_definition(template, new.python) for template in (before, after)] + [*functions.values()],
        is_moving=after.moves and not vars_unknown,
        window_column=_window_column(old, new),
    )


def _has_hidden_edit(sides: Sides, pair: Pair, shown: list[Branch]) -> bool:
    old, new = pair
    if old.raw_code == new.raw_code and (
        sides.same_macros or sides.base.own_macros(old.raw_code) == sides.head.own_macros(new.raw_code)
    ):
        return False
    templates = sides.base.template(old.id), sides.head.template(new.id)
    return has_hidden_edit(*templates, [each.old for each in shown], [each.new for each in shown])


def aligned(sides: Sides, pair: Pair, old_sql: str, new_sql: str) -> str:
    old, new = pair
    nodes = [
        (old.id, new.id),
        *((key, sides.heir_among(key, new.parents)) for key in named_in_sql(old.parents, sides.old.project.nodes)),
    ]
    sql = respelled(old_sql, spellings(sides, nodes))
    is_same_config = not any(sides.differs(pair, key) for key in sides.head.config(new.id) if key not in _PLACE)
    return without_noise(sides, sql, new_sql, sides.base.template(old.id), sides.head.template(new.id), is_same_config)


def without_noise(sides: Sides, sql: str, new_sql: str, before: Template, after: Template, same_config: bool) -> str:
    """The old SQL, less the differences that come only from when and for which target it was compiled."""
    if sql != new_sql and before.reads_target and sides.target_moves:
        # Only where it qualifies a name: elsewhere a schema's name may be any word.
        moves = dict(sides.target_moves)
        names = "|".join(map(re.escape, moves))
        sql = re.sub(rf"""(?<![\w'])(?:{names})(?=\w*["`]?\.)""", lambda m: _retargeted(m, moves, new_sql), sql)
    same_inputs = before.variables is not None and before.variables == after.variables
    same_inputs &= same_config or not after.reads_config
    if sql != new_sql and after.moves and same_inputs and not _changed_macros(before, after):
        return with_watermarks(sql, new_sql, before.text, after.text)
    return sql


def _retargeted(match: re.Match[str], moves: dict[str, str], new_sql: str) -> str:
    """A name that the new SQL still has in this form was not written by the target."""
    rest = re.match(r"""\w*["`]?\.["`]?\w*""", match.string[match.end() : match.end() + 300])
    return match[0] if rest and f"{moves[match[0]]}{rest[0]}" not in new_sql else moves[match[0]]


def _shown(old: Node, new: Node) -> Iterator[Branch]:
    if old.incremental and new.incremental:
        if old.code.full_refresh and new.code.full_refresh:
            yield Branch(old.code.full_refresh, new.code.full_refresh, False)
        if old.code.ordinary and new.code.ordinary:
            yield Branch(old.code.ordinary, new.code.ordinary, True)
    # Between a table and an incremental model, what a rebuild gives is what can be compared.
    elif (before := old.code.full_refresh or old.code.ordinary) and (
        after := new.code.full_refresh or new.code.ordinary
    ):
        yield Branch(before, after, False)


def _is_batched(node: Node) -> bool:
    return bool(node.incremental and node.incremental.strategy == "microbatch" and not node.code.full_refresh)


def _window_column(old: Node, new: Node) -> str | None:
    """For analysis the window is a constant, so the SQL does not show which column it follows."""
    if old.raw_code == new.raw_code:
        return None
    before, after = (_WINDOW_COLUMN.findall(node.raw_code) for node in (old, new))
    return after[0] if before and after and before != after else None


def _why_unseen(old: Node, new: Node, one_is_shown: bool) -> str:
    if new.python or old.python:
        return "it is a Python model"
    if one_is_shown:
        return "only one of its two branches is compiled in both states"
    bare = [
        name
        for name, node in (("the base", old), ("this manifest", new))
        if not (node.code.ordinary or node.code.full_refresh)
    ]
    return (
        f"{' and '.join(bare)} ha{'ve' if len(bare) > 1 else 's'} no compiled SQL for it"
        if bare
        else "the two states show different branches of it"
    )


def _definition(template: Template, python: bool) -> object:
    macros = {key: tokens(body) for key, body in template.macros.items() if not key.startswith("macro.dbt")}
    return template.text if python else tokens(template.text), macros, template.variables


def _changed_macros(before: Template, after: Template) -> list[str]:
    shared = (
        key for key in sorted(before.macros.keys() & after.macros.keys()) if before.macros[key] != after.macros[key]
    )
    changed = [key for key in shared if tokens(before.macros[key]) != tokens(after.macros[key])]
    # A macro that is new under a name that was called already overrides the old one.
    names = {key.rpartition(".")[2].rpartition("__")[2] for key in before.macros.keys() & after.macros.keys()}
    others = sorted(before.macros.keys() ^ after.macros.keys())
    return changed + [key for key in others if key.rpartition(".")[2].rpartition("__")[2] in names]


def origin_of(before: Template, after: Template) -> str:
    return _origin(before, after, python=False)


def _origin(before: Template, after: Template, python: bool) -> str:
    if before.text != after.text and (python or tokens(before.text) != tokens(after.text)):
        return "its code"
    if macros := _changed_macros(before, after):
        return f"the macro {macros[0].rpartition('.')[2]}"
    is_known = None not in (before.variables, after.variables)
    return "a var" if is_known and before.variables != after.variables else ""
