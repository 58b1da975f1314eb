"""Opt a dbt project in: the macros, the guard and a weir.yml."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from dbt_weir.errors import InputError
from dbt_weir.features.setup.macros import live_jinja, macro_edits
from dbt_weir.project.dbt_project import PROJECT_FILE, parse_settings, read_source
from dbt_weir.project.policy import Enforcement
from dbt_weir.project.policy_file import POLICY_NAME, parse_policy, read_policy
from dbt_weir.state.edits.files import Edit, apply
from dbt_weir.state.edits.yaml_edits import with_list_item, with_value

GUARD = "{{ weir_guard() }}"
HOOKS = "on-run-start"
EVERYWHERE = Enforcement()

POLICY = """\
# The policy for this project. `weir rules` lists the rules, and `weir explain RULE` describes one.
version: 1

# Where a failing model is stopped in `dbt build`: nowhere (findings are only logged) or everywhere.
# The exit codes of `weir audit` and `weir_check` do not depend on it.
enforce: {enforce}

# A model that could not be checked: run or stop.
# unverified: run

# The models of installed packages: skip or govern.
# packages: skip

# A rule's severity: fail, warn or off.
# rules:
#   pii/suspected: fail
"""


@dataclass(frozen=True)
class Outcome:
    edits: tuple[Edit, ...]
    # None means nowhere.
    enforce: Enforcement | None


def init(root: Path, *, enforce: bool = False, audit_only: bool = False) -> Outcome:
    """Work out every change, then make them all. An InputError means that nothing has changed."""
    if not (root / PROJECT_FILE).is_file():
        raise InputError(root, f"has no {PROJECT_FILE}", "run this in a dbt project's folder, or pass --project-dir")
    try:
        edits, enforced = _policy_edits(root / POLICY_NAME, enforce)
        if not audit_only:
            # The guard goes last, so that even a killed process leaves no hook without its macro.
            edits += [*macro_edits(root), *_guard_edits(root / PROJECT_FILE)]
    except OSError as error:
        raise InputError(error.filename, f"cannot be read: {error.strerror}", "check its permissions") from error
    apply(edits)
    return Outcome(tuple(edits), enforced)


def _policy_edits(path: Path, enforce: bool) -> tuple[list[Edit], Enforcement | None]:
    if not path.exists():
        text = POLICY.format(enforce="everywhere" if enforce else "nowhere")
        return [Edit(path, text.encode(), "created")], EVERYWHERE if enforce else None
    # Read even where it is not edited: once the guard is in, a bad policy would stop dbt.
    before = read_policy(path).policy
    if not enforce or before.enforce is not None:
        return [], before.enforce
    wanted = replace(before, enforce=EVERYWHERE)
    texts = with_value(read_source(path), "enforce", "everywhere")
    edited = _first_correct(texts, lambda text: parse_policy(text, str(path)).policy == wanted)
    if edited is None:
        raise InputError(path, "`enforce` cannot be set without changing more", "write `enforce: everywhere` yourself")
    return [Edit(path, edited.encode(), "set `enforce: everywhere`")], EVERYWHERE


def _guard_edits(path: Path) -> list[Edit]:
    source = read_source(path)
    edited = with_guard(path, source)
    return [] if edited == source else [Edit(path, edited.encode(), f"added {GUARD} to {HOOKS}")]


def with_guard(path: Path, source: str) -> str:
    """The text of a dbt_project.yml with the guard as its last hook, since dbt names hooks by their position."""
    before = parse_settings(path, source)
    hooks = _hooks(path, before)
    if any(re.search(r"\bweir_guard\s*\(", live_jinja(hook)) for hook in hooks):
        return source

    def only_adds_the_guard(text: str) -> bool:
        after = parse_settings(path, text)
        return _hooks(path, after) == [*hooks, GUARD] and after | {HOOKS: None} == before | {HOOKS: None}

    edited = _first_correct(with_list_item(source, HOOKS, GUARD), only_adds_the_guard)
    if edited is None:
        cause = f"{HOOKS} cannot be extended on its own, as when a YAML alias shares its list with another setting"
        raise InputError(path, cause, f'give {HOOKS} its own list, with "{GUARD}" in it, then run `weir init` again')
    return edited


def _hooks(path: Path, settings: dict[str, Any]) -> list[str]:
    value = settings.get(HOOKS)
    hooks = [] if value is None else value if isinstance(value, list) else [value]
    if not all(isinstance(hook, str) for hook in hooks):
        raise InputError(path, f"{HOOKS} is not SQL text or a list of it", "put quotes around each hook")
    # A block scalar that ended the file gains a line break once something follows it.
    return [hook.rstrip() for hook in hooks]


def _first_correct(texts: Iterable[str], is_correct: Callable[[str], bool]) -> str | None:
    for text in texts:
        with suppress(InputError):
            if is_correct(text):
                return text
    return None
