"""The node and column that a user names."""

from dbt_weir.analysis.facts import Facts
from dbt_weir.errors import InputError
from dbt_weir.features.diff.changes.change import EVERY_ROW, Effect, of_columns
from dbt_weir.project.values import closest, unquote


def find_subject(facts: Facts, name: str) -> tuple[list[str], str | None, Effect]:
    """A model's name with no version stands for all of its versions."""
    by_name: dict[str, list[str]] = {}
    for node in facts.project.nodes.values():
        for spelling in dict.fromkeys((node.id, node.name, node.base_name)):
            by_name.setdefault(spelling.lower(), []).append(node.id)
    parts = name.strip().removeprefix("source:").split(".")
    length = next((n for n in range(len(parts), 0, -1) if ".".join(parts[:n]).lower() in by_name), None)
    if length is None:
        meant = closest(parts[0].lower(), by_name) or closest(".".join(parts[:2]).lower(), by_name)
        fix = f"did you mean `{meant}`?" if meant else "write MODEL.COLUMN, or SOURCE.TABLE.COLUMN"
        raise InputError(f"`{name}`", "names no model, snapshot, seed or source", fix)
    nodes = by_name[".".join(parts[:length]).lower()]
    if length == len(parts):
        return nodes, None, EVERY_ROW
    column = unquote(".".join(parts[length:]))
    readings = {key: facts.readings.of(key) for key in nodes}
    # A struct's field is followed as its whole column.
    key = column.lower() if any(column.lower() in each.index for each in readings.values()) else parts[length].lower()
    having = [node for node, reading in readings.items() if key in reading.index or reading.shape.unlisted]
    if not having or not key:
        meant = closest(key, {known for reading in readings.values() for known in reading.index})
        fix = f"did you mean `{meant}`?" if meant else "`weir lineage --select MODEL` lists its columns"
        raise InputError(f"`{name}`", f"names no column of {'.'.join(parts[:length])}", fix)
    return having, column, of_columns(key)
