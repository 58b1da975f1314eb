"""What a table's name and its columns say about whose rows it holds."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache, cached_property
from itertools import takewhile

from dbt_weir.checks.personal import vocabulary
from dbt_weir.checks.personal.matching import Term, terms_in_name
from dbt_weir.checks.personal.terms import Needs
from dbt_weir.checks.personal.vocabulary import OWNERS, Owner
from dbt_weir.checks.personal.words import Words, is_known, is_short_form, split

# A person's bank or location is theirs, where a person's role or group is a thing of its own.
_OF_A_PERSON = frozenset({"bank", "location", "setting", "contract", "tax", "file", "property"})
_ONLY_OF_A_PERSON = vocabulary.NAME_PARTS | {"surname", "forename", "birth", "birthday", "born", "gender", "sex"}
_FIRST_NAMES = vocabulary.phrases("first_name given_name forename")
_LAST_NAMES = vocabulary.phrases("last_name family_name surname")
# `payroll_items` and `address_book` hold what `payrolls` and `addresses` would.
_PARTS = ("item", "book")
# These do not change what a table records: `lab_results` and `prescription_items` are about care.
_ENTRIES = vocabulary.word_set("note result test entry item report order drug sign form")
# Somebody fills one of these in, so with a first and a last name it is a table of people.
_FORMS = vocabulary.word_set("application registration enrollment enrolment claim request submission referral signup")
# These are about people whoever keeps them: `office_visits`, `team_invitations`.
_ALWAYS_OF_PEOPLE = ("log", "visit", "invitation", "invite")
# Most columns of a stay in hospital are about its place, its times and its bills.
_STAYS = vocabulary.word_set("encounter inpatient outpatient discharge")
_PAYSLIPS = vocabulary.word_set("payroll payslip paycheck paystub salary wage")
# Each of these is a set of nouns whose key a table may have.
_ACCOUNT_HOLDERS = vocabulary.word_set("user customer member employee person client")
_EMPLOYEES = vocabulary.word_set("employee staff worker")
_PATIENTS = vocabulary.word_set("patient encounter")
_OCCASIONS = vocabulary.word_set("prescription visit admission consultation appointment child")
_LOADERS = ("_fivetran_", "_airbyte_", "_sdc_", "_dlt_")
_KEY_WORDS = frozenset({"id", "key", "fk", "number", "uuid"})
_CONNECTIONS = frozenset((word, *more) for word in vocabulary.CONNECTS for more in ((), ("name",), ("id",)))
_FEWEST_WITH_A_PREFIX, _LONGEST_PREFIX = 4, 6


class Table:
    """Little is worked out until a column asks."""

    def __init__(self, name: str, columns: Sequence[str] = ()) -> None:
        self._name = name
        self._prefix = self._prefix_of(columns)
        # The columns' names, in the same order and without that prefix.
        self.columns = list(map(self.plain, columns)) if self._prefix else columns

    def plain(self, column: str) -> str:
        """Return the name without a prefix that only stands for the table: `stcity` among `stname` and `stzip`."""
        return column[len(self._prefix) :] if self._prefix and column.lower().startswith(self._prefix) else column

    def _prefix_of(self, columns: Sequence[str]) -> str:
        """Few tables have one, which four columns from across the table are enough to show."""
        if len(columns) < _FEWEST_WITH_A_PREFIX:
            return ""
        _, start, third, _ = starts = sorted(columns[len(columns) * step // 5][:2].lower() for step in range(1, 5))
        if start != third or starts.count(start) < len(starts) - 1:
            return ""
        names = [name for name in map(str.lower, columns) if name.startswith(start)]
        if len(names) < max(_FEWEST_WITH_A_PREFIX, len(columns) / 2):
            return ""
        shared = takewhile(lambda pair: pair[0] == pair[1], zip(min(names), max(names), strict=False))
        prefix = "".join(letter for letter, _ in shared).partition("_")[0]
        is_a_word = is_known(prefix) and not any(word.startswith(prefix) and word != prefix for word in self.words)
        return prefix if len(prefix) <= _LONGEST_PREFIX and not (is_a_word and len(prefix) > 2) else ""

    def beside(self, term: Term) -> list[Term]:
        """Return the terms of the other columns that have the same words before them: `host_email` for `host_name`."""
        return [other for other in self._all_terms if other.before == term.before and other.words != term.words]

    @cached_property
    def words(self) -> Words:
        # What comes before a dot or two underscores names the system that the table is from.
        parts = (split(part) for part in reversed(re.split(r"\.|__", self._name)))
        kept = (tuple(word for word in part if word not in vocabulary.TABLE_FILLERS) for part in parts)
        return next(filter(None, kept), ())

    @cached_property
    def noun(self) -> str:
        return self.words[-1] if self.words else ""

    @cached_property
    def owner(self) -> Owner | None:
        """The last word of a name says what the rows are: `customer_orders` holds orders."""
        # A bank's transactions and cards are its customers'.
        words = [word for word in self.words[:-1] if word != "bank"] + list(self.words[-1:])
        *others, named = map(self.owner_called, words) if words else [None]
        named = self._owner_of_the_noun(named, others)
        if self.noun in ("account", "bank") and self._is_a_persons_account:
            return Owner.ACTIVITY
        if self._is_surely_of_people(named, others):
            return Owner.PERSON
        if named is Owner.ACTIVITY and self._names_its_people and self.noun != "event":
            return named
        if named in (None, Owner.THING) and self.is_about_machines and not self._has_columns_of_a_person():
            return Owner.OTHER
        if named in (None, Owner.ACTIVITY) and Owner.PERSON not in others and self._is_of_businesses:
            return Owner.OTHER
        if self.noun == "event" and (self._is_a_catalogue or not vocabulary.PARCELS.isdisjoint(self.words)):
            return Owner.THING
        if named is Owner.ACTIVITY:
            nearest = next((each for each in reversed(others) if each not in (None, Owner.ACTIVITY)), None)
            return nearest if nearest in (Owner.OTHER, Owner.PARTNER) and self.noun not in _ALWAYS_OF_PEOPLE else named
        if named in (Owner.OTHER, Owner.THING):
            is_theirs = others[-1:] == [Owner.PERSON] or (self.words == ("location",) and self._has_a_persons_key)
            return Owner.ACTIVITY if is_theirs and self.noun in _OF_A_PERSON else named
        if self._has_columns_of_a_person() or self._is_of_logins(is_partner=named is Owner.PARTNER):
            return Owner.PERSON
        if named is None and self._is_a_catalogue:
            return Owner.THING
        if named is None and self.has_rows_of_people:
            return Owner.ACTIVITY
        return named or next(filter(None, reversed(others)), None)

    def _is_surely_of_people(self, named: Owner | None, others: Sequence[Owner | None]) -> bool:
        if named is Owner.PERSON or (named is Owner.PARTNER and Owner.PERSON in others):
            return True
        return self._has_sign_ins or ((named is Owner.THING or self.noun in _FORMS) and self._has_a_whole_name)

    def _owner_of_the_noun(self, named: Owner | None, others: Sequence[Owner | None]) -> Owner | None:
        """Some nouns take their meaning from the word before them, or from the columns."""
        if self.noun in vocabulary.MAYBE_PEOPLE:
            is_reachable = any(term.pii_class in ("email", "phone", "photo") for term in self._terms)
            is_a_person = is_reachable or (self.noun == "profile" and self._has_a_holder)
            return next(filter(None, reversed(others)), Owner.PERSON if is_a_person else None)
        return Owner.ACTIVITY if self.noun in _PARTS and Owner.ACTIVITY in others[-1:] else named

    @cached_property
    def is_about_machines(self) -> bool:
        connects = not _CONNECTIONS.isdisjoint(self._column_words)
        return not vocabulary.MACHINES.isdisjoint(self.words) or (connects and not self.has_rows_of_people)

    @property
    def _is_of_businesses(self) -> bool:
        """People have first names and birthdays. What has one name, and a fax or a website, is a business."""
        held = {term.words for term in self._terms}
        is_reached_so = ("fax",) in held or (("website",) in held and (("phone",) in held or self.has_an_address))
        return ("name",) in held and is_reached_so and not self._has_columns_of_a_person()

    @property
    def _names_a_business(self) -> bool:
        return self._is_of_businesses or any(name[:1] in (("business",), ("industry",)) for name in self._column_words)

    @property
    def _is_a_persons_account(self) -> bool:
        """Whether it is an account that somebody has at a bank or a website. In a CRM, an account is a business."""
        is_named_so = self.words[-2:-1] in (("bank",), ("social",)) or split(self._name)[-2:] == ("bank", "detail")
        is_a_firms = self._names_a_business or not {"gl", "ledger", "chart"}.isdisjoint(self.words)
        return is_named_so or (self._has_a_holder and not is_a_firms)

    @property
    def _has_sign_ins(self) -> bool:
        """Whatever the rows are called, those who sign in and forget their passwords are people."""
        return self.has("email") and (self.has("reset", "password", "token") or self.has("sign", "in", "count"))

    @property
    def _names_its_people(self) -> bool:
        return self.has("customer", "id") or any(term.words in _FIRST_NAMES for term in self._all_terms)

    @property
    def _has_a_holder(self) -> bool:
        return any(self.has(holder, "id") for holder in _ACCOUNT_HOLDERS)

    @property
    def _is_a_catalogue(self) -> bool:
        """Whether its rows are named and described, as a concert is and a click is not."""
        return self.has("slug") or (self.has("description") and (self.has("name") or self.has("title")))

    @property
    def _has_a_whole_name(self) -> bool:
        """Rows with a first and a last name of their own are people's details, whatever the table is called."""
        held = {term.words for term in self._terms}
        return not (held.isdisjoint(_FIRST_NAMES) or held.isdisjoint(_LAST_NAMES))

    @property
    def _has_a_persons_key(self) -> bool:
        return any(len(split(name)) > 1 and _is_key_of_a_person(name) for name in self.columns)

    def _is_of_logins(self, *, is_partner: bool) -> bool:
        held = {"".join(term.words) for term in self._terms}
        if is_partner:
            is_a_customer = self.words == ("account",) and not held.isdisjoint(("email", "password"))
            is_a_customer = is_a_customer and not self._names_a_business
            return is_a_customer or "username" in held or {"email", "password"} <= held or "avatar" in held
        return {"email", "password"} <= held and not self.has_rows_of_people

    def owner_called(self, word: str) -> Owner | None:
        return Owner.OTHER if word in ("client", "application") and self._is_about_programs else OWNERS.get(word)

    def is_called(self, word: str) -> bool:
        """Whether the word is the last of the table's name, or is short for it: `candi` in `candidates`."""
        return len(word) > 2 and self.noun.startswith(word)

    @cached_property
    def _is_about_programs(self) -> bool:
        return any(not vocabulary.PROTOCOLS.isdisjoint(words) for words in (self.words, *self._column_words))

    @cached_property
    def _terms(self) -> list[Term]:
        """The terms of the columns that are not said to be someone else's."""
        return [term for term in self._all_terms if all(map(self._stands_for_it, term.before))]

    def _stands_for_it(self, word: str) -> bool:
        return is_short_form(word) or word in self.words or word == self._usual_first_word

    @cached_property
    def _usual_first_word(self) -> str | None:
        """The word that most columns start with, such as `entry` in `entry_city`."""
        counts = Counter(words[0] for words in map(split, self.columns) if len(words) > 1).most_common(1)
        return next((word for word, count in counts if count * 2 > len(self.columns) and word not in OWNERS), None)

    @cached_property
    def _all_terms(self) -> list[Term]:
        return [
            term for terms in filter(None, map(terms_in_name, self.columns)) for term in terms if not term.is_unsure
        ]

    def _has_columns_of_a_person(self) -> bool:
        """A `contact_person` is somebody else, so only the parts of a name count."""
        return any(
            not _ONLY_OF_A_PERSON.isdisjoint(term.words) for term in self._terms if term.needs <= Needs.NO_BUSINESS
        )

    @cached_property
    def has_rows_of_people(self) -> bool:
        """Whether it is no mere list of codes, as a table of all diagnoses is."""
        return Owner.PERSON in map(self.owner_called, self.words) or any(map(_is_key_of_a_person, self.columns))

    @cached_property
    def records(self) -> str | None:
        """The class of personal data that the whole table is for, as one of prescriptions or of payslips is."""
        *others, kind = [word for word in self.words if word not in _ENTRIES] or [""]
        if (kind in vocabulary.HEALTH_RECORDS and kind not in _STAYS) or "clinical" in others:
            is_sure = not vocabulary.SURELY_CARE.isdisjoint(self.words)
            # The key of a prescription leads to a patient, except in the table of prescriptions itself.
            occasions = _OCCASIONS if self.noun == "item" else _OCCASIONS - {kind}
            is_of_people = self.has_patients or (is_sure and (self.has_rows_of_people or self._has_key_of(occasions)))
            return "health" if is_of_people else None
        if vocabulary.PAY.isdisjoint(self.words):
            return None
        return "income" if self._has_key_of(_EMPLOYEES) or (kind in _PAYSLIPS and self.has_rows_of_people) else None

    def _has_key_of(self, nouns: frozenset[str]) -> bool:
        return not nouns.isdisjoint(map(_key_of, self.columns))

    def has(self, *words: str) -> bool:
        """Whether it has a column whose name is just these words."""
        return words in self._column_words

    @cached_property
    def _column_words(self) -> frozenset[Words]:
        return frozenset(map(split, self.columns))

    @cached_property
    def is_copied_from_an_api(self) -> bool:
        """Whether a loader added its own columns."""
        return any(name.lower().startswith(_LOADERS) for name in self.columns)

    @property
    def has_an_id(self) -> bool:
        return any(words[-1:] == ("id",) for words in self._column_words)

    @cached_property
    def has_an_address(self) -> bool:
        return any(term.words[0] in ("city", "town") for term in self._all_terms)

    @cached_property
    def is_about_care(self) -> bool:
        return not vocabulary.CARE.isdisjoint(self.words) or self._mentions_patients

    @cached_property
    def has_patients(self) -> bool:
        """Whether each row is about one patient. A `patient_count` does not show that."""
        return "patient" in self.words or (self._mentions_patients and self._has_key_of(_PATIENTS))

    @cached_property
    def _mentions_patients(self) -> bool:
        names = " ".join(self.columns).lower()
        return "patient" in names or "encounter" in names


@cache
def _key_of(column: str) -> str:
    """Return what the column is a key of, if anything: `user` for `user_id`, `id_user` and `user`."""
    words = split(column)
    rest = [word for word in words if word not in _KEY_WORDS]
    is_key = len(words) == 1 or len(rest) < len(words)
    return rest[-1] if is_key and rest else ""


def _is_key_of_a_person(column: str) -> bool:
    return (noun := _key_of(column)) == "uid" or OWNERS.get(noun) is Owner.PERSON
