"""Which of the given ids are new, which match nothing, and under which spellings each is recorded.

`aB` and `Ab`, or `007` and `7`, are two people, unless the project's own models make one id of them.
"""

import csv
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

from msgspec import Struct

from dbt_weir.analysis.facts import Facts
from dbt_weir.analysis.subjects import holding
from dbt_weir.errors import InputError
from dbt_weir.features.erase import rows
from dbt_weir.features.erase.id_spelling import Change, normalised_keys
from dbt_weir.features.erase.ids import Id
from dbt_weir.features.erase.survey import Site
from dbt_weir.features.erase.treatment import Place
from dbt_weir.state.erasures.receipts import Copy
from dbt_weir.state.erasures.suppression_list import Entry, Finder, Record, Spelling, folded, is_number
from dbt_weir.warehouses.connection import QueryError

# The types in which an id has one spelling.
_ONE_SPELLING = {Change.CASE: "uuid", Change.ZEROS: r"u?(?:tiny|small|big|huge)?int(?:eger)?|decimal.*|numeric.*"}


class Request(Struct, frozen=True, kw_only=True):
    subject: str
    ids: Sequence[Id] = ()
    # None leaves it to what the project's models do with an id.
    spelling: Spelling | None = None
    allow_unmatched: bool = False


class Sorted(Struct, frozen=True):
    new: Sequence[Entry]
    # Their places in the request.
    unmatched: tuple[str, ...]
    # The relations in which a model has given a new id the same spelling as somebody else's.
    merged: frozenset[str] = frozenset()


class _Seen(Struct, frozen=True):
    text: str
    place: Place
    # Whether a model has changed its letter case or its zeros.
    is_normalised: bool


def sort_ids(site: Site, request: Request, record: Record, finder: Finder, places: Sequence[Place]) -> Sorted:
    def is_recorded(text: str) -> bool:
        if request.spelling is Spelling.ANY:
            return record.digest(text, Spelling.ANY) in record.pseudonyms
        return record.pseudonym_of(text) is not None

    fresh = {one.text: one for one in reversed(request.ids) if not is_recorded(one.text)}
    digests = sorted({record.digest(text, Spelling.ANY) for text in fresh})
    alike: dict[str, list[_Seen]] = defaultdict(list)
    for place in places if digests else ():
        for seen in _spellings(site, place, finder, digests):
            alike[folded(seen.text)].append(seen)
    everywhere = {change: _is_always_normalised(site.facts, request.subject, places, change) for change in Change}
    new: dict[str, Entry] = {}
    unmatched: set[str] = set()
    merged: set[str] = set()
    for text, one in fresh.items():
        found = alike[folded(text)]
        delivered = {seen.text for seen in found if not seen.is_normalised}
        others = [seen for seen in found if not seen.is_normalised and seen.text not in fresh]
        others = [seen for seen in others if not record.pseudonym_of(seen.text)]
        is_shown = any(seen.text == text for seen in found)
        # The id as a mart shows it leads to the one person whose id was normalised to that.
        is_one_person = is_shown and len(delivered) == 1 and everywhere[_change(text)]
        if request.spelling is None and found and (not is_shown or (others and not is_one_person)):
            raise _spelled_otherwise(one, (others or found)[0].place)
        spelling = request.spelling or (Spelling.ANY if everywhere[_change(text)] else Spelling.EXACT)
        if not (
            is_shown or (found and spelling is Spelling.ANY) or request.allow_unmatched or record.pseudonym_of(text)
        ):
            unmatched.add(text)
        elif spelling is Spelling.ANY:
            new[folded(text)] = Entry((text,), spelling)
        elif others:
            new[text] = Entry((text,), spelling)
            merged.update(seen.place.relation for seen in found if seen.is_normalised)
        else:
            new[text] = Entry((text, *sorted({seen.text for seen in found} - {*fresh})), spelling)
    return Sorted(
        list(new.values()), tuple(one.position for one in request.ids if one.text in unmatched), frozenset(merged)
    )


def _change(text: str) -> Change:
    return Change.ZEROS if is_number(text) else Change.CASE


def _is_always_normalised(facts: Facts, subject: str, places: Sequence[Place], change: Change) -> bool:
    """Whether some model normalises the id, and on no way through the project does it keep its own spelling."""
    keyed = {key: keys for key in facts.project.nodes if (keys := holding(facts, key).keys(subject))}
    nodes = [node for node in map(facts.project.nodes.__getitem__, keyed) if not facts.is_read_by_a_source(node)]
    read = {parent for node in nodes for parent in node.parents}
    typed = {
        (place.node, name)
        for place in places
        for name, field in (place.listed.fields.items() if place.listed else ())
        if re.fullmatch(_ONE_SPELLING[change], field.type, re.IGNORECASE)
    }
    ends = {(node.id, key.lower()) for node in nodes if node.id not in read for key in keyed[node.id]}
    normalised = {(node.id, key) for node in nodes for key in normalised_keys(facts, node.id, change)}
    return bool(normalised) and ends <= normalised | typed


def _spellings(site: Site, place: Place, finder: Finder, digests: Sequence[str]) -> Iterator[_Seen]:
    # What cannot be read is reported when it is counted.
    with suppress(QueryError, OSError, csv.Error):
        if place.kind is Copy.SEED_FILE:
            cells = rows.seed_ids(*site.extras.seeds[place.node or ""], place.keys)
            yield from (_Seen(cell, place, False) for row in cells for cell in row)
            return
        for key in place.keys:
            for text in rows.spellings(site.connection, place, key, finder, digests):
                normalised = normalised_keys(site.facts, place.node, _change(text)) if place.node else ()
                yield _Seen(text, place, key.lower() in normalised)


def _spelled_otherwise(one: Id, place: Place) -> InputError:
    cause = f"is in {place.name} in another letter case or with other leading zeros, so nothing was changed"
    fix = "if that is the same person, add `--spelling any`; if it is somebody else, `--spelling exact`"
    return InputError(f"the id at {one.position}", cause, fix)
