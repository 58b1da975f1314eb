"""Reads labelled tables, and turns each column into features and a weight."""

import csv
import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from dbt_weir.checks.personal import features
from dbt_weir.checks.personal.features import Features
from dbt_weir.checks.personal.guess import guess
from dbt_weir.checks.personal.tables import Table

# A schema with more columns than this weighs no more, so that one large project does not set the style.
_FULL_SCHEMA = 200
_WEIGHT_IF_INVENTED = 0.4
# Projects often declare only a few of a table's columns, so this share of the tables is also shown in part.
_SHOWN_IN_PART, _MOST_IN_A_PART = 0.3, 4
_of_name, _of_description = cache(features.of_name), cache(features.of_description)


class Labelled(NamedTuple):
    schema: str
    table: str
    column: str
    description: str
    label: int
    origin: str


class Example(NamedTuple):
    # Those of the name, the description, the table and the context.
    features: tuple[Features, Features, Features, Features]
    row: Labelled
    weight: float


def read_tables(path: Path) -> list[list[Labelled]]:
    tables = defaultdict(list)
    with path.open(encoding="utf-8-sig", newline="") as file:
        for row in csv.DictReader(file):
            where = row["schema"], row["table"]
            rest = row["column"], row["description"], int(row["label"]), row.get("origin", "")
            tables[where].append(Labelled(*where, *rest))
    return list(tables.values())


def examples_of(tables: Sequence[list[Labelled]]) -> Iterator[list[Example]]:
    sizes = Counter(row.schema for table in tables for row in table)
    repeats = Counter(_stem(row) for table in tables for row in table)
    draw = random.Random(0)
    parts = [draw.sample(table, min(len(table), draw.randint(1, _MOST_IN_A_PART))) for table in tables]
    for rows in [*tables, *draw.sample(parts, int(len(parts) * _SHOWN_IN_PART))]:
        table = Table(rows[0].table, [row.column for row in rows])
        guesses = [guess(row.column, table, row.description) for row in rows]
        of_table, examples = features.of_table(table, guesses), []
        for row, name, guessed in zip(rows, table.columns, guesses, strict=True):
            # This absorbs what is peculiar to an origin: the rules are right too often where they were tuned.
            origin = (f"origin:{row.origin},{bool(guessed)}",) if row.origin else ()
            context = features.in_context(name, table, guessed) + origin
            weight = min(1, _FULL_SCHEMA / sizes[row.schema]) / repeats[_stem(row)] ** 0.5
            weight *= _WEIGHT_IF_INVENTED if row.origin == "invented" else 1
            examples.append(Example((_of_name(name), _of_description(row.description), of_table, context), row, weight))
        yield examples


def _stem(row: Labelled) -> tuple[str, str, int]:
    return row.schema, row.column.lower().rstrip("0123456789_"), row.label
