"""Which columns of a test's failing rows may be stored and shown."""

from collections import Counter
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from dbt_weir.analysis.facts import Facts
from dbt_weir.analysis.lineage import Origin
from dbt_weir.analysis.subjects import holding
from dbt_weir.checks.pii import is_unanswered_suspect
from dbt_weir.operations.releases.rejected import MASK, RejectedRow
from dbt_weir.project.model import Code, Kind, Node, Project

_LONGEST_VALUE = 200


def harmless_columns(project: Project, test_id: str, sql: str, parents: Sequence[str]) -> set[str]:
    """The columns, in lower case, that lineage proves free of personal data. A test may rename or compute them."""
    test = Node(id=test_id, kind=Kind.MODEL, name=test_id, materialized="view", parents=tuple(parents), code=Code(sql))
    return harmless_in(Facts(replace(project, nodes={**project.nodes, test_id: test})), test_id)


def harmless_in(facts: Facts, node_id: str) -> set[str]:
    """The same of a model's columns."""
    # A person's id would outlive their erasure in a log.
    marked = {*facts.marks.of(node_id), *holding(facts, node_id).columns}
    columns = facts.model(node_id).lineage
    uses = Counter(column.name.lower() for column in columns)

    def is_suspect(origin: Origin) -> bool:
        return is_unanswered_suspect(facts.model(origin.node), origin.column)

    return {
        name
        for column in columns
        if column.resolved and uses[name := column.name.lower()] == 1 and name not in marked
        if not any(map(is_suspect, column.origins))
    }


def masked(
    test_id: str, names: Sequence[str], rows: Sequence[Sequence[object]], harmless: Collection[str]
) -> list[RejectedRow]:
    def shown(name: str, value: object) -> str | None:
        if value is None:
            return None
        return str(value)[:_LONGEST_VALUE] if name.lower() in harmless else MASK

    return [
        RejectedRow(test_id, index, {name: shown(name, value) for name, value in zip(names, row, strict=True)})
        for index, row in enumerate(rows)
    ]
