"""Scores how likely each column of a table is to be personal, from its name, its description and its table."""

from collections.abc import Sequence
from functools import cache

from dbt_weir.checks.personal import features, network
from dbt_weir.checks.personal.guess import Guess
from dbt_weir.checks.personal.network import Units, Vector
from dbt_weir.checks.personal.tables import Table

# Most names are of keys, times and amounts. Unless the rules suspect it, a column is given up when its name scores
# below the first of these, or its name and its table below the second.
_HOPELESS_NAME, _HOPELESS_IN_ITS_TABLE = -4.0, -4.0
_network = cache(network.load)


def scores(table: Table, descriptions: Sequence[str], guesses: Sequence[Guess | None]) -> dict[int, float]:
    """Return the log-odds of the columns that may be personal, by position. `guesses` are those of the rules."""
    names = list(map(_name, table.columns))
    positions = [index for index, (_, score) in enumerate(names) if score > _HOPELESS_NAME or guesses[index]]
    if not positions:
        return {}
    net, found = _network(), {}
    # What a table is about shows in its columns' names too, so it gets the highest value that any has in each unit.
    strongest = list(map(max, zip(*(units for units, _ in names), strict=True)))
    own = net.total(features.of_table(table, guesses)) + net.through("columns", strongest)
    of_table = net.through("table", net.units(own))
    for index in positions:
        column, guess, description = table.columns[index], guesses[index], descriptions[index]
        known = _of_name(column) + of_table + net.total(features.in_context(column, table, guess))
        if guess or not description or net.score("all", known + _of_description("")) > _HOPELESS_IN_ITS_TABLE:
            found[index] = net.score("all", known + _of_description(description))
    return found


@cache
def _name(column: str) -> tuple[Units, float]:
    net = _network()
    total = net.total(features.of_name(column))
    return net.units(total), net.score("name", total)


@cache
def _of_name(column: str) -> Vector:
    return _network().through("name", _name(column)[0])


@cache
def _of_description(text: str) -> Vector:
    net = _network()
    return net.through("description", net.units(net.total(features.of_description(text))))
