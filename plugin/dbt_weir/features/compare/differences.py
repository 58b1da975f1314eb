"""Finds where two targets differ, and what could not be compared."""

from collections.abc import Iterator

from dbt_weir.features.compare.result import Compared, Comparison, Fingerprint, TargetContents, TestOutcome
from dbt_weir.reports.terminal import count, some

Targets = tuple[str, str]
_RAN = ("pass", "warn", "fail")


def compare(first: TargetContents, second: TargetContents) -> Comparison:
    targets = first.target, second.target
    tables = [_table(key, first, second, targets) for key in {**first.tables, **second.tables}]
    tests = [
        _test(key, first.tests.get(key), second.tests.get(key), targets) for key in {**first.tests, **second.tests}
    ]
    return Comparison(targets, tables, tests)


def _table(key: str, first: TargetContents, second: TargetContents, targets: Targets) -> Compared:
    a, b = first.tables.get(key), second.tables.get(key)
    if a is None or b is None:
        return _on_one_target(key, next(table.node.name for table in (a, b) if table), targets[a is None])
    differences, unverified = list(_contracts(key, first, second, targets)), []
    for table, other, target in ((a, b, targets[0]), (b, a, targets[1])):
        if not table.columns and other.columns and "does not exist" in table.error:
            differences.append(f"is not built on {target}")
        elif table.error:
            unverified.append(f"could not be read on {target}: {table.error}")
    if a.columns and b.columns:
        differences += _columns(a, b, targets)
    if not a.error and not b.error:
        differences += _rows(a, b, targets)
        if unhashed := list(dict.fromkeys([*a.unhashed, *b.unhashed])):
            unverified.append(f"has columns of a type whose values cannot be compared: {some(unhashed)}")
    return Compared(key, a.node.name, differences, unverified, (a.rows, b.rows))


def _on_one_target(key: str, name: str, target: str) -> Compared:
    return Compared(key, name, [f"is in the project only on {target}"])


def _contracts(key: str, first: TargetContents, second: TargetContents, targets: Targets) -> Iterator[str]:
    a, b = first.tables[key].node, second.tables[key].node
    if a.contract_enforced != b.contract_enforced:
        yield f"has an enforced contract only on {targets[b.contract_enforced]}"
    elif a.contract_enforced:
        ours, theirs = (
            {column.name.lower(): (kinds[column.data_type], column.not_null) for column in node.columns}
            for node, kinds in ((a, first.contract_kinds), (b, second.contract_kinds))
        )
        if changed := [name for name in {**ours, **theirs} if ours.get(name) != theirs.get(name)]:
            yield f"has contracts that differ in {some(changed)}"


def _columns(a: Fingerprint, b: Fingerprint, targets: Targets) -> Iterator[str]:
    for name in {**a.columns, **b.columns}:
        ours, theirs = a.columns.get(name), b.columns.get(name)
        if ours is None or theirs is None:
            yield f"has the column {name} only on {targets[ours is None]}"
        # Each engine spells a nested type in its own way.
        elif ours != theirs and not (name in a.unhashed and name in b.unhashed):
            yield f"has {name} as {ours} on {targets[0]}, and as {theirs} on {targets[1]}"


def _rows(a: Fingerprint, b: Fingerprint, targets: Targets) -> Iterator[str]:
    alike = [name for name in a.column_hashes if name in b.column_hashes and a.columns[name] == b.columns[name]]
    if a.rows != b.rows:
        yield f"has {count(a.rows or 0, 'row')} on {targets[0]}, and {b.rows:,} on {targets[1]}"
    elif changed := [name for name in alike if a.column_hashes[name] != b.column_hashes[name]]:
        yield f"has different values in {some(changed)}"
    elif len(alike) == len(a.column_hashes) == len(b.column_hashes):
        # The noise is a share of one value. Over many rows it grows with the square root of their number.
        noise = max(1e-9, 1e-12 * (a.rows or 0) ** 0.5)
        if a.row_hash != b.row_hash:
            yield "has the same values in each column, but in different rows"
        elif changed := [name for name, rest in a.remainders.items() if abs(rest - b.remainders[name]) > noise]:
            yield f"has different values in {some(changed)}"


def _test(key: str, a: TestOutcome | None, b: TestOutcome | None, targets: Targets) -> Compared:
    if a is None or b is None:
        return _on_one_target(key, next(test.name for test in (a, b) if test), targets[a is None])
    sides = list(zip((a, b), targets, strict=True))
    if unrun := [f"could not run on {target}: {test.error}" for test, target in sides if test.status not in _RAN]:
        return Compared(key, a.name, unverified=unrun)
    if (a.status, a.failures) == (b.status, b.failures):
        return Compared(key, a.name)
    if not (a.is_count and b.is_count):
        statuses = ", and ".join(f"{test.status} on {target}" for test, target in sides)
        return Compared(key, a.name, [f"has another result of its fail_calc: {statuses}"])
    results = (f"{test.status} with {count(test.failures or 0, 'failure')} on {target}" for test, target in sides)
    return Compared(key, a.name, [f"gives {', and '.join(results)}"])
