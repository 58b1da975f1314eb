"""Edits to the semantic layer: a metric, a semantic model or a saved query that now means something else."""

from collections.abc import Iterator

from dbt_weir.features.diff.changes.change import CONDITIONAL, Change, Effect, What
from dbt_weir.features.diff.changes.sides import Sides
from dbt_weir.features.diff.semantics import Definition, definitions
from dbt_weir.project.consumers import words


def metric_changes(sides: Sides) -> Iterator[Change]:
    """What is only new changes nobody's figures, and is not listed."""
    old, new = definitions(sides.base.manifest), definitions(sides.head.manifest)
    for key, before in old.items():
        after, kind = new.get(key), key.partition(".")[0].replace("_", " ")
        if after is None:
            yield Change(key, What.METRIC, CONDITIONAL, f"is a {kind} that was removed", effect=Effect(in_base=True))
            continue
        parts = sorted(name for name, value in before.parts.items() if after.parts.get(name) != value)
        if before.model and after.model and sides.heir_among(before.model, (after.model,)) != after.model:
            parts.append("model")
        if parts:
            users = (other for other in new if other != key and _uses(other, new[other], key, parts))
            message = f"is a {kind} whose {', '.join(parts)} changed"
            identity = [after.model, [(name, before.parts.get(name), after.parts.get(name)) for name in parts]]
            yield Change(key, What.METRIC, CONDITIONAL, message, identity=identity, affected=tuple(users))


def _uses(user_id: str, user: Definition, key: str, parts: list[str]) -> bool:
    """A measure counts for the metrics that name it, and a dimension also for those that reach it by a join."""
    # In dbt's newer syntax a simple metric is a measure of its own name.
    named = {piece for word in words(user.parts, user_id.rpartition(".")[2]) for piece in (word, *word.split("__"))}
    for part in parts:
        kind, _, name = part.partition(" ")
        if kind == "measure":
            is_used = key in user.needs and name.lower() in named
        else:
            is_used = key in user.needs or (not user.model and name.lower() in named - {""})
        if is_used:
            return True
    return False
