"""Compares each node's columns and logic, parents first. Only the nodes that an edit can have reached are analysed."""

from collections.abc import Iterator

from msgspec.structs import replace

from dbt_weir.features.diff.change import CONDITIONAL, EVERY_ROW, LOST_COLUMN, Change, Gap, What
from dbt_weir.features.diff.queries import columns, logic
from dbt_weir.features.diff.queries.columns import Interface
from dbt_weir.features.diff.queries.edits import Edit, edit_of
from dbt_weir.features.diff.states.sides import Pair, Sides
from dbt_weir.features.diff.states.template_text import tokens
from dbt_weir.project.consumers import words
from dbt_weir.project.model import Kind, Node
from dbt_weir.sql.parse import UnreadableError


class QueryComparer:
    def __init__(self, sides: Sides) -> None:
        self._sides = sides
        self.gaps: list[Gap] = []
        # For each node, the columns that it has lost, each with the models that still read it.
        self.lost_columns: dict[str, dict[str, list[str]]] = {}
        # The nodes whose readers see other columns, and those whose readers see other columns or other types.
        self._reshaped: set[str] = set()
        self._retyped: set[str] = set()

    def changes(self) -> Iterator[Change]:
        sides = self._sides
        pairs = {key: sides.pair_of(key) for key in sides.head.project.nodes}
        edits = {key: edit_of(pair) if pair.new.has_query else Edit() for key, pair in pairs.items() if pair}
        self.gaps = [edit.gap for edit in edits.values() if edit.gap]
        edited = {key: pair for key, pair in pairs.items() if pair and _is_edited(pair, edits[key])}
        sides.new.prepare(edited)
        sides.old.prepare(pair.old.id for pair in edited.values())
        for key, pair in pairs.items():
            node = sides.head.project.nodes[key]
            if pair is None:
                self._note_broken_reads(node, None)
            elif key in edited or not self._retyped.isdisjoint(node.parents):
                follows = pair.old.id if key in sides.new_versions else None
                found = list(self._compare(pair, edits[key]))
                inherited = node.has_query and key not in edited
                yield from (replace(change, follows=follows, inherited=inherited) for change in found)
            if pair and node.kind is Kind.SEED:
                yield from self._seed_changes(pair)

    def _seed_changes(self, pair: Pair) -> Iterator[Change]:
        base, head, key = self._sides.base, self._sides.head, pair.new.id
        old, new = base.seed_checksums(pair.old.id), head.seed_checksums(key)
        both = [[old[by], new[by]] for by in ("dbt", "weir") if by in old and by in new]
        # A seed that dbt hashed in only one of the states has grown or shrunk past dbt's limit.
        if not both and ("dbt" in old) == ("dbt" in new):
            fix = "run `weir init`, compile both states, and keep each weir.json beside its manifest"
            gap = Gap(key, "is too large for dbt to hash, so its rows were not compared", fix)
            self.gaps += [] if base.invocation and base.invocation == head.invocation else [gap]
        elif all(before != after for before, after in both):
            identity = both[0] if both else [old, new]
            yield Change(key, What.ROWS, CONDITIONAL, "has a file with other content", None, EVERY_ROW, identity)

    def _compare(self, pair: Pair, edit: Edit) -> Iterator[Change]:
        sides, node = self._sides, pair.new
        old, new = columns.interface_of(sides.old, pair.old), columns.interface_of(sides.new, node)
        compared, unseen = self._meanings(pair, edit)
        if node.has_query:
            sides.renames[node.id] = columns.renames_by_meaning(old, new, compared)
        else:
            sides.renames[node.id] = columns.renames_by_readers(pair, old, new)
        found = [*columns.column_changes(pair, old, new), *columns.source_drift(pair)]
        pair.added = {(each.column or "").lower() for each in found if each.what is What.COLUMN_ADDED}
        pair.removed = {(each.column or "").lower() for each in found if each.what is What.COLUMN_REMOVED}
        self._note_shape(pair, found)
        self._note_broken_reads(node, compared)
        yield from found
        yield from logic.row_changes(node, edit, compared)
        retyped = {change.column for change in found if change.what is What.COLUMN_RETYPED}
        for names in _kept(old, new, pair.renames):
            yield from logic.column_logic(node, names, edit, compared, names[1] in retyped)
        if unseen:
            yield logic.unanalysed(node, unseen, [edit.identity, unseen])

    def _meanings(self, pair: Pair, edit: Edit) -> tuple[list[logic.Compared], str | None]:
        """Parse the SQL if its text differs, or if its `*` may now cover other columns.

        Also return why it could not be compared, if so.
        """
        if not edit.differs and self._reshaped.isdisjoint(pair.new.parents):
            return [], edit.unseen
        try:
            return logic.compare_meanings(pair, edit), edit.unseen
        except UnreadableError as error:
            why = str(error)
        except Exception as error:
            # One model that trips a bug of ours must not hide what changed in the others.
            why = f"weir failed on its SQL with {type(error).__name__}; please report this"
        is_layout = all(tokens(each.old) == tokens(each.new) for each in edit.branches)
        return [], edit.unseen if is_layout else why

    def _note_shape(self, pair: Pair, found: list[Change]) -> None:
        key = pair.new.id
        before, after = self._sides.old.tables.of(pair.old.id), self._sides.new.tables.of(key)
        lost = [change.column.lower() for change in found if change.what in LOST_COLUMN and change.column]
        if lost:
            kept = columns.interface_of(self._sides.new, pair.new).fields if pair.new.has_query else {}
            self.lost_columns[key] = {name: [] for name in lost if name not in kept}
        if lost or before.names != after.names:
            self._reshaped.add(key)
        if key in self._reshaped or before.types != after.types:
            self._retyped.add(key)

    def _note_broken_reads(self, node: Node, compared: list[logic.Compared] | None) -> None:
        for parent in (parent for parent in node.parents if parent in self.lost_columns):
            analysed = self._sides.new.columns.of(node.id)
            edges = analysed.shape.rows.union(*(value.edges for value in analysed.shape.values))
            read = {edge.column.lower() for edge in edges if edge.node == parent} & words(
                node.code.ordinary, node.code.full_refresh
            )
            if compared is None:
                read |= logic.missing_names(self._sides, node)
            read.update(*(each.new.missing for each in compared or ()))
            for name, readers in self.lost_columns[parent].items():
                if name in read:
                    readers.append(node.id)


def _is_edited(pair: Pair, edit: Edit) -> bool:
    old, new = pair
    if edit.differs or edit.unseen or edit.window_column or old.id != new.id:
        return True
    if not new.has_query and (old.observed and old.observed.columns) != (new.observed and new.observed.columns):
        return True
    return old.columns != new.columns and (not new.has_query or old.contract_enforced or new.contract_enforced)


def _kept(old: Interface, new: Interface, renames: dict[str, str]) -> Iterator[tuple[str, str]]:
    """Yield the old and new name of each column that both states have, or may have under a `*`."""
    for key, field in old.fields.items():
        if now := new.fields.get(renames.get(key, key)) or (None if new.complete else field):
            yield field.name, now.name
    if not old.complete:
        yield from (
            (field.name, field.name)
            for key, field in new.fields.items()
            if key not in old.fields and key not in renames.values()
        )
