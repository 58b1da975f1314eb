"""The result of `weir compare`, for people and for programs."""

from collections.abc import Sequence

from msgspec import Struct

from dbt_weir.reports.json import encode
from dbt_weir.reports.terminal import count, safe


class Compared(Struct, frozen=True):
    """One relation or test. Each remark is worded to follow its name, and holds no value of a row."""

    node: str
    name: str
    differences: Sequence[str] = ()
    unverified: Sequence[str] = ()
    rows: tuple[int | None, int | None] = (None, None)

    @property
    def status(self) -> str:
        return "differs" if self.differences else "unverified" if self.unverified else "same"


class Comparison(Struct, frozen=True):
    targets: tuple[str, str]
    relations: Sequence[Compared]
    tests: Sequence[Compared]

    @property
    def decision(self) -> str:
        statuses = {each.status for each in (*self.relations, *self.tests)}
        return "blocked" if "differs" in statuses else "not-verified" if "unverified" in statuses else "approved"


def comparison_json(comparison: Comparison) -> bytes:
    def fields(each: Compared) -> dict[str, object]:
        return {
            "node": each.node,
            "status": each.status,
            "differences": each.differences,
            "unverified": each.unverified,
        }

    return encode(
        {
            "decision": comparison.decision,
            "targets": comparison.targets,
            "relations": [{**fields(each), "rows": each.rows} for each in comparison.relations],
            "tests": [fields(each) for each in comparison.tests],
        }
    )


def format_comparison(comparison: Comparison) -> str:
    remarks = [
        f"{word}: {each.name} {remark}"
        for each in (*comparison.relations, *comparison.tests)
        for word, said in (("differs", each.differences), ("unverified", each.unverified))
        for remark in said
    ]
    relations, tests = (
        f"{sum(each.status == 'same' for each in group):,} of {count(len(group), noun)}"
        for group, noun in ((comparison.relations, "relation"), (comparison.tests, "test result"))
    )
    summary = f"{comparison.decision}: {relations} and {tests} are the same on {' and '.join(comparison.targets)}"
    return "\n".join(map(safe, [*remarks, *[""] * bool(remarks), summary]))
