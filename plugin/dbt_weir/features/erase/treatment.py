"""What a node's declarations and lineage ask of an erasure: which rows go, and which columns are overwritten."""

from collections.abc import Callable, Collection, Mapping

from msgspec import Struct
from msgspec.structs import replace

from dbt_weir.analysis.facts import Facts
from dbt_weir.analysis.subjects import Holding, holding
from dbt_weir.checks.personal_names import is_unanswered_suspect
from dbt_weir.features.erase.catalog import Listed
from dbt_weir.features.erase.column_owners import people_in, roles_in, unkeyed_columns
from dbt_weir.features.erase.row_owners import Role
from dbt_weir.project.model import Erasure, Node
from dbt_weir.reports.terminal import some
from dbt_weir.state.erasures.receipts import Action, Copy

# Why the person may be left, and the fix.
Obstacle = tuple[str, str]
IN_PLACE = (Action.DELETE, Action.PSEUDONYMISE, Action.CLEAR)
DECLARE_OWNER = (
    "set `owns_row: true` in the meta of the key of the person whose row it is, or give that key a `unique` test."
    " The other keys then only refer to people. If the row is each one's, set it on each"
)
_AGAIN = "then run this again"
_COMES_BACK = ("a rebuild brings their id back", f"apply weir_pseudonymised in it, {_AGAIN}")
_NO_STRATEGY = (
    "it has their rows, and no erasure strategy",
    "set `erasure: delete`, `pseudonymise` or `shred` in meta",
)


class Place(Struct, frozen=True, kw_only=True):
    node: str | None
    name: str
    relation: str
    kind: Copy
    action: Action
    listed: Listed | None = None
    keys: tuple[str, ...] = ()
    # Those of the keys that only refer to a person, in a row that is somebody else's.
    references: tuple[str, ...] = ()
    # The keys, of any subject, among which the project does not say whose row it is, where that matters.
    undecided: tuple[str, ...] = ()
    # What is overwritten in a row that stays, and the hashes of the id that it hashes again.
    personal: tuple[str, ...] = ()
    hashed: tuple[str, ...] = ()
    # By lower-case personal column, the keys of the people whom it is about.
    owners: Mapping[str, tuple[str, ...]] = {}
    # The columns that may be about somebody whose id is in none of its keys.
    strays: tuple[str, ...] = ()
    # No key finds all of the person's data in it, so it is clean only if it was built from clean parents.
    opaque: bool = False
    # What stands whatever its rows are, and what stands if the person's are there.
    doubt: Obstacle | None = None
    if_found: Obstacle | None = None

    @property
    def own_keys(self) -> tuple[str, ...]:
        return tuple(key for key in self.keys if key not in self.references)

    @property
    def is_table(self) -> bool:
        return self.listed is not None and not self.listed.is_view


def planned(facts: Facts, node: Node, subject: str, listed: Listed | None, strategy: Erasure | None = None) -> Place:
    """What its declarations ask for, were it a table. `strategy` stands in for its own."""
    held, roles = holding(facts, node.id), roles_in(facts, node.id)
    keys, strategy = held.keys(subject), strategy or held.strategy
    is_undecided = any(roles[key.lower()] is Role.UNDECIDED for key in keys)
    place = Place(
        node=node.id,
        name=node.name,
        relation=node.relations[0],
        kind=Copy(node.kind.value),
        action=Action(strategy.value) if strategy else Action.CHECK,
        listed=listed,
        keys=keys,
        references=tuple(key for key in keys if roles[key.lower()] is Role.REFERENCE),
        undecided=tuple(
            held.columns[key].name for key in held.columns if is_undecided and roles.get(key) is Role.UNDECIDED
        ),
        doubt=(f"lineage is lost: {held.gap.reason}", f"fix what `weir audit` says, {_AGAIN}") if held.gap else None,
        if_found=None if strategy else _NO_STRATEGY,
    )
    if strategy is Erasure.SHRED:
        # Their own rows stay, with their id.
        doubt = place.doubt or _key_table_trouble(facts, held, subject)
        place = replace(place, keys=keys if is_undecided else place.references, doubt=doubt)
        return _overwriting(facts, node, subject, replace(place, action=Action.CLEAR)) if place.keys else place
    if not keys and not node.has_query:
        fix = f"set `subject` on a column that it has, and that says whose it is, {_AGAIN}"
        return replace(place, action=Action.CHECK, doubt=("it holds personal data, and no key to find it by", fix))
    if not keys:
        return replace(place, action=Action.REBUILD, opaque=True, if_found=None)
    doubt = place.doubt or _untagged(facts, node, held, listed) or _misnamed(node, roles)
    place = replace(place, strays=tuple(unkeyed_columns(facts, node.id, subject)), doubt=doubt)
    is_opaque = bool(place.strays) or any(of == subject for c in held.columns.values() for _, of in c.inner_keys)
    if place.action is Action.DELETE and not place.own_keys:
        place = replace(place, action=Action.CLEAR)
    return _overwriting(facts, node, subject, replace(place, opaque=is_opaque))


def _overwriting(facts: Facts, node: Node, subject: str, place: Place) -> Place:
    """With the columns to overwrite in the rows that stay: all their rows, or those that only refer to them."""
    held, people = holding(facts, node.id), people_in(facts, node.id, subject)
    keeps_all = place.action is Action.PSEUDONYMISE
    staying = place.keys if keeps_all else place.references
    owners = {
        name: tuple(key for key in staying if any(key.lower() in person for person in each))
        for name, each in people.items()
    }

    def is_theirs(name: str) -> bool:
        """What stands beside their id and may be somebody else's is left to the rebuild."""
        return bool(owners.get(name.lower(), staying if keeps_all else ()))

    derived = [c.name for c in held.columns.values() if subject in c.derived_from and is_theirs(c.name)]
    row_id = [name for name in derived if node.snapshot and name.lower() == node.snapshot.columns[0].lower()]
    every_key = {column.name for column in held.columns.values() if column.key_of}
    personal = [name for name in held.personal(subject) if name not in (*every_key, *row_id) and is_theirs(name)]
    # A later run would compute these from the pseudonym, and a merge on them would then double the rows.
    computed = set(derived).difference(row_id, personal)
    place = replace(place, personal=tuple(personal), hashed=tuple(row_id), owners=owners)
    if keeps_all and not any(map(_is_shared(facts, node, place), personal)):
        # Each person's columns are known, so it does not matter whose row it is.
        place = replace(place, undecided=())
    # It may hold a copy of the very key that shredding destroys.
    is_unknown = place.opaque or (node.has_query and held.sees_keys) or strange_columns(facts, node, place.listed)
    if computed or (keeps_all and is_unknown):
        return replace(place, opaque=True, if_found=_COMES_BACK)
    return place


def _is_shared(facts: Facts, node: Node, place: Place) -> Callable[[str], bool]:
    """Whether a personal column is about several of the undecided keys, for want of a declaration."""
    subjects = holding(facts, node.id).subjects
    said = {column.name.lower() for column in node.columns if column.pii_of}

    def people(name: str) -> set[frozenset[str]]:
        return {person for subject in subjects for person in people_in(facts, node.id, subject).get(name, ())}

    return lambda name: bool(place.undecided) and name.lower() not in said and len(people(name.lower())) > 1


def _misnamed(node: Node, keys: Collection[str]) -> Obstacle | None:
    wrong = [column.name for column in node.columns if any(key.lower() not in keys for key in column.pii_of)]
    fix = f"name a column that has `subject`, {_AGAIN}"
    return (f"`pii_of` on {some(wrong)} names no key of the table", fix) if wrong else None


def _untagged(facts: Facts, node: Node, held: Holding, listed: Listed | None) -> Obstacle | None:
    """Pseudonymising keeps what has no tag, and with no tag at all no copy is followed."""
    if node.has_query or listed is None or (held.has_personal_data and held.strategy is not Erasure.PSEUDONYMISE):
        return None
    twin = facts.twin(node)
    models = [facts.model(each.id) for each in (node, twin) if each]
    unknown = (name for name in listed.fields if name not in held.columns)
    names = [name for name in unknown if all(is_unanswered_suspect(model, name) for model in models)]
    fix = f"tag it `pii: true` or say `pii: false`, {_AGAIN}"
    return (f"{some(names)} looks personal and has no tag, so it is not followed", fix) if names else None


def strange_columns(facts: Facts, node: Node, listed: Listed | None) -> list[str]:
    """Those that an earlier definition made, of which lineage knows nothing."""
    reading = facts.readings.of(node.id)
    if listed is None or not node.has_query or reading.shape.unlisted:
        return []
    return [name for name in listed.fields if name not in reading.index and not name.startswith("dbt_")]


def _key_table_trouble(facts: Facts, held: Holding, subject: str) -> Obstacle | None:
    keyless = [facts.project.nodes[key].name for key in held.key_tables if not holding(facts, key).keys(subject)]
    kept = [
        facts.project.nodes[key].name for key in held.key_tables if holding(facts, key).strategy is not Erasure.DELETE
    ]
    if not held.key_tables or kept:
        return "it is to be shredded, but has no key table to delete from", "name one in `key_table`"
    if keyless:
        return f"its key table {some(keyless)} has no key column", f"set `subject: {subject}` on that column"
    return None
