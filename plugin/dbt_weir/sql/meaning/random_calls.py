"""Tells one random value from another. Two calls of random() look alike, but one call read twice is one value."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping

from sqlglot import exp

from dbt_weir.sql.determinism import varies_by_call
from dbt_weir.sql.meaning.fingerprints import Fingerprints
from dbt_weir.sql.trees import function_key

# Each call costs one more walk over the query. Beyond this many, they are told apart by their position alone.
_MOST_TRACED = 24


def label_random_calls(
    query: exp.Expr, volatile: Collection[str], prints_with: Callable[[Mapping[int, object]], Fingerprints]
) -> dict[int, object]:
    """Return a label for each call that returns a new value each time, by the id() of its node.

    The label names the outputs that share the value, so it stays the same when an unrelated call is added or moved.
    `volatile` has the names of the project's own such functions.
    """
    calls = [
        id(n)
        for n in query.walk(bfs=False)
        if varies_by_call(n) or (isinstance(n, exp.Anonymous) and function_key(n) in volatile)
    ]
    if not calls or len(calls) > _MOST_TRACED:
        return {call: position for position, call in enumerate(calls)}
    plain = _outputs(prints_with({}))
    labels: dict[int, object] = {}
    seen: Counter[tuple[str, ...]] = Counter()
    for call in calls:
        marked = _outputs(prints_with({call: "marked"}))
        reached = tuple(sorted(name for name, value in plain.items() if marked.get(name) != value))
        seen[reached] += 1
        # A value that only one column has keeps its label when that column is renamed.
        labels[call] = (reached if len(reached) > 1 else (), seen[reached])
    return labels


def _outputs(prints: Fingerprints) -> dict[str, object]:
    columns = {name or f"({position})": value for position, (name, value) in enumerate(prints.columns)}
    return {**columns, "(rows)": prints.rows, "(others)": prints.others}
