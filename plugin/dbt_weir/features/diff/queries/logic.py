"""Changes to what a query computes: a column's expression, or the set of rows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from dbt_weir.analysis.facts import Facts
from dbt_weir.features.diff.change import (
    COMPATIBLE,
    CONDITIONAL,
    EVERY_ROW,
    Change,
    What,
    of_columns,
    step_for_new_logic,
)
from dbt_weir.features.diff.queries.edits import Edit
from dbt_weir.features.diff.states.sides import Pair, Sides
from dbt_weir.project.model import Node
from dbt_weir.sql.meaning.fingerprints import Fingerprints, Term
from dbt_weir.sql.meaning.query import Input, Meaning, meaning_of
from dbt_weir.sql.parse import UnreadableError
from dbt_weir.sql.shapes import Table


@dataclass(frozen=True)
class Compared:
    """The meaning of one branch in both states."""

    old: Meaning
    new: Meaning
    ordinary: bool

    @property
    def rows_differ(self) -> bool:
        return self.old.exact.rows != self.new.exact.rows

    @property
    def prints(self) -> tuple[Fingerprints, Fingerprints]:
        """When the rows differ too, every value may, so only the columns' formulas are compared."""
        return (self.old.formulas, self.new.formulas) if self.rows_differ else (self.old.exact, self.new.exact)

    def terms(self, old_name: str, new_name: str) -> tuple[Term, Term]:
        old, new = self.prints
        return old.column(old_name), new.column(new_name)


def compare_meanings(pair: Pair, edit: Edit) -> list[Compared]:
    """Work out what each branch computes in both states. Raises UnreadableError for SQL that cannot be parsed."""
    sides, (old, new) = pair.sides, pair
    found = []
    volatile = {name for name, functions in sides.head_functions.items() if any(each.volatile for each in functions)}
    for branch in edit.branches:
        after = meaning_of(branch.new, sides.dialect, [Input(t, t.node) for t in _tables(sides.new, new)], volatile)
        inputs = []
        for table in _tables(sides.old, old):
            key = new.id if table.node == old.id else sides.counterpart(table.node, new.parents)
            # A reader that still uses an old name is broken, not changed.
            renamed = {was: now for was, now in sides.renames[key].items() if was not in after.missing}
            now = sides.new.project.nodes.get(key)
            inputs.append(Input(replace(table, relations=now.relations) if now else table, key, renamed))
        found.append(Compared(meaning_of(branch.old, sides.dialect, inputs, volatile), after, branch.ordinary))
    return found


def _tables(facts: Facts, node: Node) -> list[Table]:
    return [facts.tables.of(key) for key in (*node.parents, node.id)]


def unanalysed(node: Node, why: str, identity: object) -> Change:
    message = f"changed, and how is not known: {why}"
    return Change(node.id, What.UNANALYSED, CONDITIONAL, message, None, EVERY_ROW, identity, step_for_new_logic(node))


def row_changes(node: Node, edit: Edit, compared: list[Compared]) -> Iterator[Change]:
    if differing := [each for each in compared if each.rows_differ]:
        only_window = len(compared) == 2 and len(differing) == 1 and differing[0].ordinary
        message = (
            f"{'recomputes other rows in an incremental run' if only_window else 'may have other rows'}{_through(edit)}"
        )
        prints = [(each.old.exact.rows, each.new.exact.rows, _rewired(each)) for each in differing]
        step = None if only_window else step_for_new_logic(node)
        yield Change(node.id, What.ROWS, CONDITIONAL, message, None, EVERY_ROW, _identity(edit, prints), step)
    elif any(each.old.exact.order != each.new.exact.order for each in compared):
        yield Change(node.id, What.ORDER, COMPATIBLE, "writes its rows in another order")
    if edit.window_column:
        message = f"has a window that now follows {edit.window_column}"
        yield Change(node.id, What.ROWS, CONDITIONAL, message, None, EVERY_ROW)
    others = [(old.others, new.others) for old, new in (each.prints for each in compared)]
    if any(old != new for old, new in others):
        why = "the columns under its `*` cannot be listed; run `dbt docs generate`"
        yield unanalysed(node, why, _identity(edit, others))


def _rewired(compared: Compared) -> list[Term]:
    """List the columns that now come from a join's other side, which an acknowledgement of new rows must not cover."""
    old, new = compared.old, compared.new
    same = (name for name, value in old.formulas.columns if value == new.formulas.column(name))
    return [new.exact.column(name) for name in same if old.exact.column(name) != new.exact.column(name)]


def column_logic(
    node: Node, names: tuple[str, str], edit: Edit, compared: list[Compared], retyped: bool
) -> Iterator[Change]:
    """`names` are the column's old and new one."""
    name = names[1]
    terms = [each.terms(names[0].lower(), name.lower()) for each in compared]
    terms = [(old, new) for old, new in terms if old != new]
    if not terms:
        return
    identity, effect = _identity(edit, terms), of_columns(name)
    promised = next((column.data_type for column in node.columns if column.name.lower() == name.lower()), None)
    if node.contract_enforced and promised and all(new.uncast == old.whole for old, new in terms):
        message = f"has a new cast, by which it meets the contract's {promised}; a cast can round or reject values"
        yield Change(node.id, What.CAST_ADDED, CONDITIONAL, message, name, effect, identity, step_for_new_logic(node))
    elif not (retyped and all({*old} & {*new} for old, new in terms)):
        message = f"is computed differently{_through(edit)}"
        yield Change(node.id, What.LOGIC, CONDITIONAL, message, name, effect, identity, step_for_new_logic(node))


def _through(edit: Edit) -> str:
    return "" if edit.origin == "its code" else f", through {edit.origin if edit.differs else 'a parent'}"


def _identity(edit: Edit, prints: object) -> object:
    """Identify SQL with a watermark by its template, so that an acknowledgement survives the watermark's next move."""
    return edit.identity if edit.has_watermark else prints


def missing_names(sides: Sides, node: Node) -> set[str]:
    """Return the columns that a model reads and that none of its tables has."""
    hardcoded_relations = (
        relation for query in sides.new.columns.of(node.id).branches for relation in query.hardcoded_relations
    )
    spelled = {
        relation.node: relation.text
        for relation in hardcoded_relations
        if relation.node and relation.node not in node.parents
    }
    hardcoded = [replace(sides.new.tables.of(key), relations=(text,)) for key, text in spelled.items()]
    return missing_in(sides, (node.code.ordinary, node.code.full_refresh), [*_tables(sides.new, node), *hardcoded])


def missing_in(sides: Sides, queries: Iterable[str | None], tables: Iterable[Table]) -> set[str]:
    inputs = [Input(table, table.node) for table in tables]
    try:
        return {name for sql in queries if sql for name in meaning_of(sql, sides.dialect, inputs).missing}
    except UnreadableError:
        return set()
