"""Decides which of the given ids are new, which match no row, and under which spellings each is recorded.

`aB` and `Ab`, or `007` and `7`, are two people, unless the project's own models make one id of them.
"""

import csv
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress

from msgspec import Struct

from dbt_weir.analysis.facts import Facts
from dbt_weir.analysis.subjects import subject_data
from dbt_weir.errors import InputError
from dbt_weir.features.erase.id_spelling import Change, normalised_keys
from dbt_weir.features.erase.ids import Id
from dbt_weir.features.erase.search import Searcher
from dbt_weir.features.erase.treatment import Place
from dbt_weir.state.erasures.suppression_list import NUMBER, NewPerson, Spelling, folded
from dbt_weir.warehouses.connection import QueryError

# In a column of one of these types, an id has only one spelling.
_ONE_SPELLING = {Change.CASE: "uuid", Change.ZEROS: r"u?(?:tiny|small|big|huge)?int(?:eger)?|decimal.*|numeric.*"}


class Request(Struct, frozen=True, kw_only=True):
    subject: str
    ids: Sequence[Id] = ()
    # With None, it follows what the project's models do with an id.
    spelling: Spelling | None = None
    allow_unmatched: bool = False


class ResolvedIds(Struct, frozen=True):
    new: Sequence[NewPerson]
    # The positions of the ids that match no row.
    unmatched: tuple[str, ...]
    # The places in which a model has given a new id the same spelling as somebody else's.
    merged: frozenset[str]


class _Occurrence(Struct, frozen=True):
    text: str
    place: Place
    # Whether a model has changed its letter case or its leading zeros.
    is_normalised: bool


def resolve_ids(facts: Facts, request: Request, searcher: Searcher, places: Sequence[Place]) -> ResolvedIds:
    """Raise InputError if an id is found in another spelling, and it is not clear whether that is the same person."""
    erased = searcher.erased

    def is_recorded(text: str) -> bool:
        if request.spelling is Spelling.ANY:
            return erased.digest(text, Spelling.ANY) in erased.pseudonyms
        return erased.pseudonym_of(text) is not None

    fresh = {one.text: one for one in reversed(request.ids) if not is_recorded(one.text)}
    occurrences = _occurrences(facts, searcher, places, fresh)
    always = {change: _is_always_normalised(facts, request.subject, places, change) for change in Change}
    new: dict[str, NewPerson] = {}
    unmatched: set[str] = set()
    merged: set[str] = set()
    for text, one in fresh.items():
        found = occurrences[folded(text)]
        spelled = {each.text for each in found}
        delivered = [each for each in found if not each.is_normalised]
        others = [each for each in delivered if each.text not in fresh and not erased.pseudonym_of(each.text)]
        # An id as a mart shows it stands for the one person whose id was normalised to that.
        is_one_person = len({each.text for each in delivered}) == 1 and always[_change(text)]
        if request.spelling is None and found and (text not in spelled or (others and not is_one_person)):
            raise _spelled_otherwise(one, (others or found)[0].place)
        spelling = request.spelling or (Spelling.ANY if always[_change(text)] else Spelling.EXACT)
        is_matched = bool(found) if spelling is Spelling.ANY else text in spelled
        if not (is_matched or request.allow_unmatched or erased.pseudonym_of(text)):
            unmatched.add(text)
        elif spelling is Spelling.ANY:
            new[folded(text)] = NewPerson((text,), spelling)
        elif others:
            new[text] = NewPerson((text,), spelling)
            merged.update(each.place.id for each in found if each.is_normalised)
        else:
            new[text] = NewPerson((text, *sorted(spelled.difference(fresh))), spelling)
    positions = tuple(one.position for one in request.ids if one.text in unmatched)
    return ResolvedIds(list(new.values()), positions, frozenset(merged))


def _occurrences(
    facts: Facts, searcher: Searcher, places: Sequence[Place], ids: Collection[str]
) -> dict[str, list[_Occurrence]]:
    """Return where the ids are found in any spelling, by their folded text."""
    digests = sorted({searcher.erased.digest(text, Spelling.ANY) for text in ids})
    found = defaultdict(list)
    for place in places if digests else ():
        # A place that cannot be read is reported later, when its rows are counted.
        with suppress(QueryError, OSError, csv.Error):
            for key, text in searcher.spellings(place, digests):
                normalised = normalised_keys(facts, place.node, _change(text)) if place.node else ()
                found[folded(text)].append(_Occurrence(text, place, key.lower() in normalised))
    return found


def _change(text: str) -> Change:
    return Change.ZEROS if re.fullmatch(NUMBER, text) else Change.CASE


def _is_always_normalised(facts: Facts, subject: str, places: Sequence[Place], change: Change) -> bool:
    """Return whether some model normalises the id, and no path through the project keeps its original spelling."""
    keyed = {key: keys for key in facts.project.nodes if (keys := subject_data(facts, key).keys(subject))}
    nodes = [node for node in map(facts.project.nodes.__getitem__, keyed) if not facts.is_read_by_a_source(node)]
    parents = {parent for node in nodes for parent in node.parents}
    typed = {
        (place.node, name)
        for place in places
        for name, column in place.columns.items()
        if re.fullmatch(_ONE_SPELLING[change], facts.engine.standard_type(column.type))
    }
    leaves = {(node.id, key.lower()) for node in nodes if node.id not in parents for key in keyed[node.id]}
    normalised = {(node.id, key) for node in nodes for key in normalised_keys(facts, node.id, change)}
    return bool(normalised) and leaves <= normalised | typed


def _spelled_otherwise(one: Id, place: Place) -> InputError:
    cause = f"is in {place.name} in another letter case or with other leading zeros, so nothing was changed"
    fix = "if that is the same person, add `--spelling any`; if it is somebody else, `--spelling exact`"
    return InputError(f"the id at {one.position}", cause, fix)
