"""Guesses by rule whether a column is personal. Its name's last words say what it holds, and the rest whose it is."""

from functools import cache
from typing import NamedTuple

from dbt_weir.checks.personal import vocabulary
from dbt_weir.checks.personal.by_table import class_by_table, depends_on_its_table, may_be_clinical
from dbt_weir.checks.personal.matching import Described, Term, has_a_cue, read_description, says_personal, terms_in_name
from dbt_weir.checks.personal.owners import NO_PEOPLE, is_personal, owner_in
from dbt_weir.checks.personal.tables import Table
from dbt_weir.checks.personal.terms import TRAITS, Needs
from dbt_weir.checks.personal.vocabulary import VARIANTS, Owner
from dbt_weir.checks.personal.words import split
from dbt_weir.project.values import PERSONAL

# A column whose name ends so holds a key, a time or a number, whatever its description mentions.
_HOLDS_NO_VALUE = frozenset({"id", "key", "at", "count", "flag", "type", "status", "amount", "total", "by", "enabled"})
_BY_NAME, _BY_TABLE, _BY_DESCRIPTION = "its name", "its name and its table", "its description"


class Guess(NamedTuple):
    pii_class: str
    # Completes "looks personal by ...".
    evidence: str
    # Whether the classifier is sure that the rules are wrong, so that the column is not reported.
    is_overruled: bool = False


def guess(column: str, table: Table, description: str = "") -> Guess | None:
    column = table.plain(column)
    is_recorded = table.records or (table.has_patients and may_be_clinical(column))
    if not (is_recorded or _may_be_guessed(column) or (description and has_a_cue(description))):
        return None
    for term in terms_in_name(column):
        if is_personal(term, table) and not _is_denied(term, table, read_description(description)):
            is_plain = not term.is_unsure and (term.needs < Needs.ROWS_ABOUT_PEOPLE or owner_in(term.before, table))
            return Guess(term.pii_class, _BY_NAME if is_plain else _BY_TABLE)
    if description and (pii_class := _class_by_description(column, table, description)):
        return Guess(pii_class, _BY_DESCRIPTION)
    if (pii_class := class_by_table(split(column), table)) and not read_description(description).is_a_key:
        return Guess(pii_class, _BY_TABLE)
    is_said = description and says_personal(description, of_a_key=not _may_hold_a_value(column))
    return Guess(PERSONAL, _BY_DESCRIPTION) if is_said else None


def is_ruled_out(column: str, table: Table, description: str) -> bool:
    """Whether the name looks personal, and the description says that it is not."""
    terms = terms_in_name(table.plain(column)) if description else ()
    return any(_is_denied(term, table, read_description(description)) and is_personal(term, table) for term in terms)


def _is_denied(term: Term, table: Table, described: Described) -> bool:
    """Whether the description says that the column holds a flag, or a value that is no person's."""
    if described.is_a_flag:
        return term.pii_class not in TRAITS
    if described.is_a_key and term.needs >= Needs.NO_BUSINESS and term.pii_class in ("name", "address", "device"):
        # An email address or a passport number is still personal where it serves as a key.
        return True
    if owner_in(term.before, table) is not None or term.needs < Needs.NO_BUSINESS:
        return False
    if term.words == ("name",) and described.whose is Owner.ACTIVITY:
        return table.owner is Owner.ACTIVITY and table.noun != "address"
    is_about_it = bool(described.terms) or (term.pii_class == "device" and described.whose is Owner.OTHER)
    return is_about_it and described.whose in (Owner.OTHER, Owner.THING)


def _class_by_description(column: str, table: Table, description: str) -> str | None:
    terms, whose, *_ = read_description(description)
    if not terms:
        return None
    if whose is not Owner.PERSON and any(owner_in(term.before, table) is Owner.OTHER for term in terms_in_name(column)):
        # The name has said whose it is: `warehouse_zip`, described as "The postal code".
        return None
    if whose is Owner.ACTIVITY and table.owner in NO_PEOPLE:
        whose = None
    if not _may_hold_a_value(column):
        # A key may still be a number that only people have.
        is_a_key = split(column)[-1] in ("id", "key")
        terms = tuple(t for t in terms if is_a_key and t.needs is Needs.NOTHING and VARIANTS.issuperset(t.after))
    if whose is not Owner.PERSON and len(split(column)) > 1:
        # A table of people also has the names and the links of other things, so the description must say whose.
        terms = tuple(term for term in terms if term.words not in (("name",), ("url",)))
    found = next((term.pii_class for term in terms if is_personal(term, table, whose)), None)
    # The name suggests a person's name, and the description a login. Only the data can say which it is.
    is_in_doubt = found == "username" and Owner.PERSON in map(table.owner_called, split(column)[-1:])
    return PERSONAL if is_in_doubt else found


@cache
def _may_be_guessed(column: str) -> bool:
    """Whether a column of this name, with no description, may be personal outside a record of care or pay."""
    stem = column.rstrip("0123456789")
    return bool(terms_in_name(stem)) or depends_on_its_table(split(stem))


def class_of(column: str) -> str | None:
    """Return the class of personal data that the name stands for, if it is a person's."""
    return next((term.pii_class for term in terms_in_name(column) if not term.is_unsure), None)


@cache
def _may_hold_a_value(column: str) -> bool:
    words = split(column)
    return not words or (words[-1] not in _HOLDS_NO_VALUE and words[0] not in vocabulary.DESCRIBES)
