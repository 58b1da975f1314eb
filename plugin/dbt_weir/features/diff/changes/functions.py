"""Functions in the warehouse whose definition changed, and the queries that call them."""

import re
from collections.abc import Iterable, Mapping

from dbt_weir.features.diff.routines import Routine
from dbt_weir.project.definitions import digest
from dbt_weir.project.graph import reach

Routines = Mapping[str, list[Routine]]


def changed_functions(old: Routines, new: Routines) -> dict[str, str]:
    """A hash of each function's edit, by name. A function that calls an edited one has changed too."""
    edits = {}
    for name in old.keys() | new.keys():
        both = old.get(name, []), new.get(name, [])
        has_vars = all(each.variables is not None for routines in both for each in routines)
        before, after = (sorted({(r.definition, r.variables if has_vars else "") for r in side}) for side in both)
        if before != after:
            edits[name] = digest(before, after)
    found = {}
    for name in sorted(old.keys() | new.keys()) if edits else ():
        if reached := sorted(edits[other] for other in called_from([name], new) if other in edits):
            found[name] = digest(reached)
    return found


def called_from(names: Iterable[str], routines: Routines) -> set[str]:
    """These functions, and all that they may call."""
    return reach(names, lambda name: (w for each in routines.get(name, ()) for w in each.words if w in routines))


def with_old_functions(sql: str, edits: Mapping[str, str]) -> str:
    """Give each edited function another name, so that whatever is computed from its result compares as different."""
    if not edits:
        return sql
    call = re.compile(rf"""\b(?:{"|".join(map(re.escape, edits))})(?=["`]?\s*\()""", re.IGNORECASE)
    return call.sub(lambda match: f"{match[0]}_{edits.get(match[0].lower())}", sql)
