"""Measures the recall and the precision of pii/suspected on labelled columns.

    python benchmarks/personal_columns.py labels.csv --mistakes

The file has the headings table, column, description and label, and may have a schema. A label is 1 for a personal
column and 0 for any other. Each table becomes a source with no types, and the real audit runs on it.
"""

import argparse
import csv
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from dbt_weir.analysis.facts import Facts
from dbt_weir.checks.audit import run_audit
from dbt_weir.project.load import project_from
from dbt_weir.project.values import boolean

Row = dict[str, str]


def source_id(row: Row) -> str:
    return f"source.labels.{row.get('schema') or 'raw'}.{row['table']}"


def suspected(rows: Sequence[Row]) -> set[tuple[str, str]]:
    tables: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        tables[source_id(row)].append(row)
    sources = {
        key: {
            "resource_type": "source",
            "package_name": "labels",
            "source_name": "raw",
            "schema": f"schema_{index}",
            "name": table[0]["table"],
            "columns": {row["column"]: {"description": row["description"]} for row in table},
        }
        for index, (key, table) in enumerate(tables.items())
    }
    metadata = {"dbt_schema_version": "", "adapter_type": "duckdb", "project_name": "labels"}
    audit = run_audit(Facts(project_from({"metadata": metadata, "nodes": {}, "sources": sources})), checks=["pii"])
    return {(found.node, (found.column or "").lower()) for found in audit.findings if found.rule == "pii/suspected"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("labels", type=Path)
    parser.add_argument("--mistakes", action="store_true", help="list each missed column and each false alarm")
    arguments = parser.parse_args()
    with arguments.labels.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    found = suspected(rows)
    outcomes: dict[tuple[bool, bool], list[Row]] = defaultdict(list)
    for row in rows:
        # A struct that is reported stands for its fields, which then get no finding of their own.
        names = row["column"].lower(), row["column"].lower().partition(".")[0]
        outcomes[boolean(row["label"]), any((source_id(row), name) in found for name in names)].append(row)
    right, missed, false = outcomes[True, True], outcomes[True, False], outcomes[False, True]
    for kind, wrong in (("missed", missed), ("false", false)) if arguments.mistakes else ():
        for row in wrong:
            print(f"{kind} {row['table']}.{row['column']} {row['description'][:80]}".rstrip())
    print(f"{len(rows):,} columns, {len(right) + len(missed):,} personal")
    for measure, wrong in (("recall", missed), ("precision", false)):
        total = len(right) + len(wrong)
        print(f"{measure} {len(right) / total:.1%} ({len(right)} of {total})" if total else f"{measure} is undefined")


if __name__ == "__main__":
    main()
