"""Whose data each table holds, which columns find that person's rows, and how the table is erased."""

from collections.abc import Iterable, Iterator, Mapping

from msgspec import Struct
from msgspec.structs import replace

from dbt_weir.analysis.facts import Facts
from dbt_weir.analysis.lineage import STAR, Gap
from dbt_weir.analysis.node_columns import NodeColumns
from dbt_weir.project.model import Erasure, Kind, Node
from dbt_weir.sql.values import Edge, Flow, Value


class Content(Struct, frozen=True):
    """What one column says about people."""

    name: str
    # The subject whose id it holds unchanged, so that `where column = id` finds that person's rows.
    key_of: str | None = None
    # The subjects whose ids it is computed from or mixes with other values, so that a search by id misses it.
    derived_from: frozenset[str] = frozenset()
    # Whether it holds personal data, and whose. `about` is empty where no key says whose.
    personal: bool = False
    about: frozenset[str] = frozenset()
    # The struct fields or JSON keys below it that are declared as keys, each with its subject.
    inner_keys: tuple[tuple[tuple[str, ...], str], ...] = ()

    @property
    def subjects(self) -> frozenset[str]:
        return self.about.union(self.derived_from, filter(None, [self.key_of]), (of for _, of in self.inner_keys))


class SubjectData(Struct, frozen=True, kw_only=True):
    """What one table holds about people, and how it is erased."""

    # By lower-case name. Only the columns that hold personal data, or are or come from a key.
    columns: Mapping[str, Content] = {}
    # The subjects whose data or ids it holds, or may hold because of a gap in its lineage.
    subjects: frozenset[str] = frozenset()
    strategy: Erasure | None = None
    # The nodes that declare the strategy: itself, or the ancestors that it inherits from.
    declared_on: tuple[str, ...] = ()
    # Why it falls back to pseudonymise, when it declares no strategy and cannot inherit its parents'.
    conflict: str | None = None
    # For shred: the ids of the key tables. One that the project lacks is left out.
    key_tables: tuple[str, ...] = ()
    # The key tables that it is or reads, so that it may hold decrypted values.
    sees_keys: frozenset[str] = frozenset()
    # A gap in its lineage that could hide a key or personal data. If it is set, `columns` may be incomplete.
    gap: Gap | None = None
    # The keys that are no copy of a parent's key: they are computed here, or first declared here.
    declared_keys: frozenset[str] = frozenset()

    def keys(self, subject: str) -> tuple[str, ...]:
        """Return the columns with this subject's id. If there are several, row_owners.py decides whose row it is."""
        return tuple(column.name for column in self.columns.values() if column.key_of == subject)

    def personal(self, subject: str) -> tuple[str, ...]:
        """Return the personal columns that are, or may be, about this subject."""
        found = (column for column in self.columns.values() if column.personal)
        return tuple(column.name for column in found if subject in column.about or not column.about)

    @property
    def has_personal_data(self) -> bool:
        return any(column.personal for column in self.columns.values())


def subject_data(facts: Facts, node_id: str) -> SubjectData:
    return facts.per_node(_find)(node_id)


def find_table(facts: Facts, name: str) -> Node | None:
    """Return the one node that a `key_table` names: `customer_keys`, `raw.customer_keys` or a unique id."""
    wanted, nodes = name.lower().removeprefix("source:"), facts.project.nodes.values()
    found = [node for node in nodes if wanted in (node.name.lower(), node.id.lower())]
    found = found or [node for node in nodes if node.kind is Kind.SOURCE and node.name.lower().endswith(f".{wanted}")]
    return found[0] if len(found) == 1 else None


def _find(facts: Facts, node: Node) -> SubjectData:
    if linked := facts.linked_seed_or_source(node):
        # A source that reads a seed is the same table.
        erasure, key_table = (
            node.privacy.erasure or linked.privacy.erasure,
            node.privacy.key_table or linked.privacy.key_table,
        )
        node = replace(
            node,
            columns=(*linked.columns, *node.columns),
            privacy=replace(node.privacy, erasure=erasure, key_table=key_table),
        )
    analysed = facts.columns.of(node.id)
    parents = {parent: subject_data(facts, parent) for parent in analysed.inputs(node) if parent != node.id}
    columns, contributors = _inherit(facts, node, analysed, parents)
    copied = {column.name for column in columns.values() if column.key_of}
    columns = _with_personal_data(facts, node, _with_declared_keys(node, analysed, columns), contributors, parents)
    gap = _gap(facts, node, parents)
    subjects = frozenset[str]().union(*(column.subjects for column in columns.values()))
    if gap:
        contributors |= {parent for parent, data in parents.items() if data.subjects or data.columns or data.gap}
        subjects = subjects.union(*(data.subjects for data in parents.values()))
    declared = frozenset(column.name for column in columns.values() if column.key_of) - copied
    found = SubjectData(columns=columns, subjects=subjects, gap=gap, declared_keys=declared)
    return _with_strategy(
        facts, node, found, {parent: parents[parent] for parent in sorted(contributors)}, parents.values()
    )


def outputs(facts: Facts, columns: NodeColumns, passing: Mapping[str, Iterable[str]]) -> Iterator[tuple[str, Value]]:
    """Yield a query's columns. For a `*` that cannot be expanded, yield those that `passing` has for its table."""
    shape = columns.shape
    yield from zip(shape.names, shape.values, strict=True)
    for rest in shape.rests if shape.unlisted else ():
        for name in passing.get(rest.node or "", ()):
            key = name.lower()
            listed = key in columns.index or key in facts.columns.of(rest.node or "").index
            if not listed and key not in rest.excluded:
                yield name, rest.column(name)


def _inherit(
    facts: Facts, node: Node, analysed: NodeColumns, parents: Mapping[str, SubjectData]
) -> tuple[dict[str, Content], set[str]]:
    """Return what each column inherits, and the parents that contribute a key or a value computed from one."""
    columns: dict[str, Content] = {}
    contributors: set[str] = set()
    if not any(data.columns for data in parents.values()):
        return columns, contributors
    passing = {parent: [column.name for column in data.columns.values()] for parent, data in parents.items()}
    copies: NodeColumns | None = None
    for position, (name, value) in enumerate(outputs(facts, analysed, passing)):
        inputs = list(_inputs(value, parents))
        ids = {edge: found for edge, content in inputs if (found := _ids_in(edge, content))}
        contributors.update(edge.node for edge in ids)
        if ids and position < len(analysed.shape.names) and any(edge.flow > Flow.DIRECT for edge in ids):
            copies = copies or _copies(facts, node)
            is_same = len(copies.shape.names) == len(analysed.shape.names)
            value = copies.shape.values[position] if is_same else Value(gap="it is not known to be a copy")
        key_of = _copied_key(value, parents) if ids else None
        whole = [content for edge, content in inputs if edge.flow == Flow.DIRECT and not edge.path]
        if inputs:
            columns[name.lower()] = Content(
                name,
                key_of,
                frozenset() if key_of else frozenset[str]().union(*ids.values()),
                about=frozenset[str]().union(*(content.about for _, content in inputs)),
                inner_keys=whole[0].inner_keys if len(whole) == len(value.edges) == 1 else (),
            )
    return columns, contributors


def _inputs(value: Value, parents: Mapping[str, SubjectData]) -> Iterator[tuple[Edge, Content]]:
    for edge in value.edges:
        data = parents.get(edge.node) if edge.flow <= Flow.DERIVED else None
        if data and (content := data.columns.get(edge.column.lower()) or data.columns.get(STAR)):
            yield edge, content


def _ids_in(edge: Edge, content: Content) -> frozenset[str]:
    if content.inner_keys:
        return frozenset(subject for path, subject in content.inner_keys if path[: len(edge.path)] == edge.path)
    return content.derived_from.union(filter(None, [content.key_of]))


def _copies(facts: Facts, node: Node) -> NodeColumns:
    from dbt_weir.sql.lineage_rewrites import copies_only

    return facts.reanalyse(node, copies_only)


def _copied_key(value: Value, parents: Mapping[str, SubjectData]) -> str | None:
    """Return the subject whose key the value copies. Every input must be that key, or id 7 could match order 7."""
    subjects: set[str | None] = set()
    for edge in value.edges:
        if edge.flow < Flow.ROWS:
            content = parents.get(edge.node, SubjectData()).columns.get(edge.column.lower())
            if content is None or edge.flow > Flow.INTACT:
                return None
            subjects.add(dict(content.inner_keys).get(edge.path) if edge.path else content.key_of)
    return subjects.pop() if len(subjects) == 1 and not (value.gap or value.fields or value.volatile) else None


def _with_declared_keys(node: Node, analysed: NodeColumns, columns: dict[str, Content]) -> dict[str, Content]:
    for column in node.columns:
        if not (column.subject or column.declassify):
            continue
        key, *path = analysed.parts(column.name)
        if key not in analysed.index and not analysed.shape.unlisted:
            continue
        name = analysed.shape.names[analysed.index[key]] if key in analysed.index else column.name.partition(".")[0]
        content = columns.get(key, Content(name))
        if column.subject and path:
            columns[key] = replace(content, inner_keys=(*content.inner_keys, (tuple(path), column.subject)))
        elif column.subject:
            columns[key] = replace(content, key_of=column.subject, derived_from=frozenset())
        elif key in columns and not path:
            columns[key] = replace(content, derived_from=frozenset())
    return columns


def _with_personal_data(
    facts: Facts, node: Node, columns: dict[str, Content], contributors: set[str], parents: Mapping[str, SubjectData]
) -> dict[str, Content]:
    """Mark the personal columns, and add the parents that they come from to `contributors`.

    Personal data that starts in this table is about the subjects that have a key in it.
    """
    analysed, marks = facts.columns.of(node.id), facts.marks.of(node.id)
    keyed = frozenset[str]().union(*(_own_ids(content) for content in columns.values()))
    found = {key: replace(content, about=frozenset()) for key, content in columns.items()}
    for key, marked in marks.items():
        if key not in analysed.index and not analysed.shape.unlisted:
            continue
        content = columns.get(key) or Content(
            analysed.shape.names[analysed.index[key]] if key in analysed.index else key
        )
        about = frozenset([content.key_of]) if content.key_of else content.about or keyed
        found[key] = replace(content, personal=True, about=about)
        contributors.update(mark.came_from.node for mark in marked if mark.came_from and mark.came_from.node in parents)
        if key in analysed.index:
            inputs = _inputs(analysed.shape.values[analysed.index[key]], parents)
            contributors.update(edge.node for edge, source in inputs if source.personal)
    kept = (item for item in found.items() if item[1].personal or item[1].subjects)
    return dict(sorted(kept, key=lambda item: analysed.index.get(item[0], len(analysed.index))))


def _own_ids(content: Content) -> list[str]:
    return [content.key_of] if content.key_of else [subject for _, subject in content.inner_keys]


def _gap(facts: Facts, node: Node, parents: Mapping[str, SubjectData]) -> Gap | None:
    if not node.has_query:
        return None
    if gap := facts.model(node.id).risky_gap:
        return gap
    answered = {column.name.lower() for column in node.columns if column.subject or column.pii or column.declassify}
    for key, gap in facts.gaps.of(node.id).items():
        # An origin outside the project matters only if it is risky, which `risky_gap` has covered.
        if key in answered or (gap.traced and gap.cause == node.id):
            continue
        if gap.cause != node.id:
            if subject_data(facts, gap.cause).gap:
                return gap
        # SQL that could not be parsed may hardcode any table.
        elif any(data.subjects for data in parents.values()) or (gap.unread and facts.has_subjects):
            return gap
    return None


def _with_strategy(
    facts: Facts,
    node: Node,
    found: SubjectData,
    contributors: Mapping[str, SubjectData],
    parents: Iterable[SubjectData],
) -> SubjectData:
    """Add the erasure strategy. If parents disagree it is pseudonymise, which is safe and loses no row."""
    is_key_table = node.id in facts.once(_key_tables)
    sees_keys = frozenset([node.id] if is_key_table else ())
    if own := node.privacy.erasure or (Erasure.DELETE if is_key_table else None):
        table = find_table(facts, node.privacy.key_table) if node.privacy.key_table and own is Erasure.SHRED else None
        found = replace(found, key_tables=(table.id,) if table else ())
        return replace(found, strategy=own, declared_on=(node.id,), sees_keys=sees_keys)
    found = replace(found, sees_keys=sees_keys.union(*(data.sees_keys for data in parents)))
    deciders = {parent: data for parent, data in contributors.items() if data.strategy}
    if not deciders:
        return found
    strategies = {data.strategy for data in deciders.values()}
    key_tables = tuple(sorted({table for data in deciders.values() for table in data.key_tables}))
    found = replace(found, declared_on=tuple(sorted({n for data in deciders.values() for n in data.declared_on})))
    if len(strategies) > 1:
        said = (f"{facts.project.nodes[p].name} says {h.strategy.value}" for p, h in deciders.items() if h.strategy)
        return replace(found, strategy=Erasure.PSEUDONYMISE, conflict=" and ".join(said))
    if not found.sees_keys.isdisjoint(key_tables):
        conflict = "it reads the key table, so it may hold decrypted values"
        return replace(found, strategy=Erasure.PSEUDONYMISE, conflict=conflict)
    return replace(found, strategy=strategies.pop(), key_tables=key_tables)


def _key_tables(facts: Facts) -> frozenset[str]:
    names = {node.privacy.key_table for node in facts.project.nodes.values() if node.privacy.key_table}
    return frozenset(table.id for name in names if (table := find_table(facts, name)))
