"""The two states, and which node of the one is which node of the other."""

from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

from dbt_weir.analysis.facts import Facts
from dbt_weir.features.diff.states.functions import changed_functions, read_routines
from dbt_weir.features.diff.states.revision import Place, Revision
from dbt_weir.project.graph import reach
from dbt_weir.project.model import Kind, Node, Project
from dbt_weir.project.state import with_state


class Pair(NamedTuple):
    old: Node
    new: Node


class Sides:
    def __init__(self, base: Revision, head: Revision, cache: bool = False) -> None:
        self.base, self.head = base, head
        self.new = Facts(_completed(head, base), cache)
        self.old = self.new.beside(_completed(base, head))
        self.dialect = self.new.warehouse.dialect
        self.base_functions, self.head_functions = read_routines(base), read_routines(head)
        self.same_macros = base.macros == head.macros
        old, new = base.project.nodes, head.project.nodes
        # By the base's id. A model that gets its first versions lives on as one of them.
        self.in_head = {key: key for key in old if key in new} | self._first_versions()
        in_base = {key: former for former, key in self.in_head.items()}
        self.pairs = {key: Pair(old[in_base[key]], node) for key, node in new.items() if key in in_base}
        self.successions = self._successions()
        # By the head's id, old names to new ones in lower case. Filled in as they are found, parents first.
        self.renames: dict[str, dict[str, str]] = defaultdict(dict)

    def _first_versions(self) -> dict[str, str]:
        found: dict[str, str] = {}
        for key, node in self.base.project.nodes.items():
            if key not in self.head.project.nodes and node.kind is Kind.MODEL:
                heirs = [
                    each for each in self._families.get(family(node), ()) if each.id not in self.base.project.nodes
                ]
                identifier = self.base.place(key).identifier
                stays = [each for each in heirs if self.head.place(each.id).identifier == identifier]
                heirs = stays or (heirs if node.version is None else [each for each in heirs if each.version is None])
                if heirs and heirs[0].id not in found.values():
                    found[key] = heirs[0].id
        return found

    def _successions(self) -> dict[str, Pair]:
        """Each new version of a model, with the newest version that the base has."""
        newest = {family(node): node for node in sorted(self.base.project.nodes.values(), key=_by_version)}
        return {
            key: Pair(newest[family(node)], node)
            for key, node in self.head.project.nodes.items()
            if key not in self.pairs and node.version and family(node) in newest
        }

    @cached_property
    def replacements(self) -> dict[str, Pair]:
        """Each new node that takes an old one's place: as its next version, on its table, or for its readers."""
        new = {key: node for key, node in self.head.project.nodes.items() if key not in self.pairs}
        gone = {key: node for key, node in self.base.project.nodes.items() if key not in self.in_head}
        found = {}
        for reader in self.pairs.values() if new and gone else ():
            left, came = gone.keys() & reader.old.parents, new.keys() & reader.new.parents
            if len(left) == len(came) == 1:
                heir = new[came.pop()]
                found[heir.id] = Pair(gone[left.pop()], heir)
        tables = {node.relations[0]: node for node in gone.values()}
        found |= {
            key: Pair(tables[node.relations[0]], node) for key, node in new.items() if node.relations[0] in tables
        }
        return found | self.successions

    @cached_property
    def guarded(self) -> set[str]:
        """The base's published and gated models, and all above them, whose failed tests make dbt skip them."""
        nodes = self.base.project.nodes
        start = (key for key, node in nodes.items() if node.gated or (node.published and node.governed))
        return reach(start, lambda key: nodes[key].parents)

    @cached_property
    def changed_functions(self) -> dict[str, str]:
        return changed_functions(self.base_functions, self.head_functions)

    def changed_calls(self, key: str) -> dict[str, str]:
        """Those of the changed functions that one of the head's nodes or tests calls."""
        called = self.head.calls(key) if self.changed_functions else ()
        return {name: edit for name, edit in self.changed_functions.items() if name in called}

    @cached_property
    def _families(self) -> dict[str, list[Node]]:
        families = defaultdict(list)
        for node in sorted(self.head.project.nodes.values(), key=_by_version):
            families[family(node)].append(node)
        return families

    def heir_among(self, parent: str, parents: tuple[str, ...]) -> str:
        """Which of a reader's parents stands for one that it had. A `ref` with no version follows a new version."""
        key = self.in_head.get(parent, parent)
        heirs = (other for other in parents if other in self.successions and self.successions[other].old.id == parent)
        return key if key in parents else next(heirs, key)

    def inlines(self, node_id: str) -> bool:
        """Whether dbt writes the node's SQL into that of its readers, in either state."""
        return any(node.materialized == "ephemeral" for node in self.pairs.get(node_id, ()))

    @cached_property
    def target_moves(self) -> set[tuple[str, str]]:
        """The databases and schemas that differ because the two states were compiled for different targets."""
        moves = set()
        for old, new in self.pairs.values():
            if new.kind is not Kind.SOURCE and self.base.naming == self.head.naming:
                before, after = self.base.place(old.id), self.head.place(new.id)
                for part in ("database", "schema"):
                    if not any(self._sets(side, node.id, part) for side, node in ((self.base, old), (self.head, new))):
                        moves.add((getattr(before, part), getattr(after, part)))
        return {(before, after) for before, after in moves if before != after and before}

    @staticmethod
    def _sets(side: Revision, key: str, part: str) -> object:
        return side.config(key).get(part) or side.config(key).get(f"target_{part}")

    def differs(self, pair: Pair, setting: str) -> bool:
        """Whether a setting differs, other than by the same Jinja's giving another value on another target."""
        before, after = self.base.config(pair.old.id).get(setting), self.head.config(pair.new.id).get(setting)
        # An unset flag may mean true, as `transient` does, or neither, as `full_refresh` does.
        is_written = setting in self.base.written(pair.old.id) or setting in self.head.written(pair.new.id)
        is_switched = is_written and (before is False) != (after is False)
        return (is_switched or (before or None) != (after or None)) and not self.follows_target(pair, setting)

    def follows_target(self, pair: Pair, setting: str) -> bool:
        jinja = self.base.by_target(pair.old.id, setting)
        return jinja is not None and jinja == self.head.by_target(pair.new.id, setting)

    def moved(self, pair: Pair) -> tuple[Place, Place] | None:
        before, after = self.base.place(pair.old.id), self.head.place(pair.new.id)
        if before == after:
            return None
        if pair.new.kind is Kind.SOURCE:
            moved = any(self._source_moved(pair, part, before, after) for part in ("database", "schema", "identifier"))
        else:
            settings = ("database", "schema", "target_database", "target_schema")
            # Only a macro of the project's own can make a table's name depend on the target.
            by_macro = self.head.names_tables and not self.differs(pair, "alias") and pair.old.id == pair.new.id
            renamed = before.identifier != after.identifier and not (by_macro or self.follows_target(pair, "alias"))
            moved = renamed or self.base.naming != self.head.naming or any(self.differs(pair, key) for key in settings)
        return (before, after) if moved else None

    def _source_moved(self, pair: Pair, part: str, before: Place, after: Place) -> bool:
        old, new = getattr(before, part), getattr(after, part)
        if old == new or self.follows_target(pair, part):
            return False
        written = self.base.written(pair.old.id).get(part), self.head.written(pair.new.id).get(part)
        if any(written) and (all(written) or self.base.keeps_source_jinja == self.head.keeps_source_jinja):
            return True
        # A source with no database of its own has the target's, and older manifests do not keep a source's Jinja.
        return part == "identifier" or not any(old.replace(a, b) == new for a, b in self.target_moves)


def family(node: Node) -> str:
    """The same for every version of a model."""
    return node.id.removesuffix(f".v{node.version}") if node.version else node.id


def _by_version(node: Node) -> tuple[float, str]:
    version = node.version or "0"
    return float(version) if version.replace(".", "", 1).isdecimal() else 0, version


def _completed(side: Revision, other: Revision) -> Project:
    """For lineage, a state borrows the schemas and the unchanged SQL that only the other one has."""
    theirs = other.project.nodes
    for node in side.project.nodes.values():
        twin = theirs.get(node.id)
        if twin and ((twin.observed and not node.observed) or (twin.code.ordinary and not node.code.ordinary)):
            return with_state(side.project, side.manifest, other.project, other.manifest)
    return side.project
