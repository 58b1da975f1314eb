"""Which of the given ids are new, which match nothing, and which the warehouse spells in another way."""

import csv
from collections.abc import Iterator, Sequence
from contextlib import suppress

from msgspec import Struct

from dbt_weir.errors import InputError
from dbt_weir.operations.erase import rows
from dbt_weir.operations.erase.ids import Id
from dbt_weir.operations.erase.ledger import Finder, Record, Spelling, folded
from dbt_weir.operations.erase.places import Extras, Place
from dbt_weir.ports import Connection, QueryError
from dbt_weir.reports.erasure import Copy


class Request(Struct, frozen=True, kw_only=True):
    subject: str
    ids: Sequence[Id] = ()
    # None: any, unless that would take in a spelling that was not given.
    spelling: Spelling | None = None
    allow_unmatched: bool = False


class Sorted(Struct, frozen=True):
    new: Sequence[str]
    # Their places in the request.
    unmatched: tuple[str, ...]


def sort_ids(
    connection: Connection, request: Request, record: Record, finder: Finder, places: Sequence[Place], extras: Extras
) -> Sorted:
    def is_recorded(text: str) -> bool:
        if request.spelling is Spelling.ANY:
            return record.digest(text, Spelling.ANY) in record.pseudonyms
        return record.pseudonym_of(text) is not None

    fresh = {one.text: one for one in reversed(request.ids) if not is_recorded(one.text)}
    by_fold = {folded(text): one for text, one in fresh.items()}
    digests = [record.digest(text, Spelling.ANY) for text in by_fold]
    seen: set[str] = set()
    for place in places if digests else ():
        for text in _spellings(connection, place, finder, digests, extras):
            if request.spelling is None and text not in fresh and folded(text) in by_fold:
                raise _spelled_otherwise(by_fold[folded(text)], place)
            seen.add(text)
    same = str if request.spelling is Spelling.EXACT else folded
    found = set(map(same, seen))
    unmatched = {text for text in fresh if same(text) not in found and not record.pseudonym_of(text)}
    unmatched = set() if request.allow_unmatched else unmatched
    new = {same(text): text for text in fresh if text not in unmatched}
    return Sorted(list(new.values()), tuple(one.place for one in request.ids if one.text in unmatched))


def _spellings(
    connection: Connection, place: Place, finder: Finder, digests: Sequence[str], extras: Extras
) -> Iterator[str]:
    # What cannot be read is reported when it is counted.
    with suppress(QueryError, OSError, csv.Error):
        if place.kind is Copy.SEED_FILE:
            yield from (cell for row in rows.seed_ids(*extras.seeds[place.node or ""], place.keys) for cell in row)
        else:
            yield from rows.spellings(connection, place, finder, digests)


def _spelled_otherwise(one: Id, place: Place) -> InputError:
    cause = f"is in {place.name} in another letter case or with other leading zeros, so nothing was changed"
    cure = "if that is the same person, add `--spelling any`; if it is somebody else, `--spelling exact`"
    return InputError(f"the id at {one.place}", cause, cure)
