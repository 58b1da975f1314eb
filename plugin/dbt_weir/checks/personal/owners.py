"""Decides whether a term in a column's name is about a person, from the words before it and from its table."""

from dbt_weir.checks.personal import vocabulary
from dbt_weir.checks.personal.matching import Term
from dbt_weir.checks.personal.tables import Table
from dbt_weir.checks.personal.terms import CLINICAL, TERMS, TRAITS, Needs
from dbt_weir.checks.personal.vocabulary import VARIANTS, Owner, phrases, word_set
from dbt_weir.checks.personal.words import Words, is_known, is_short_form

NO_PEOPLE = (Owner.OTHER, Owner.THING, Owner.PARTNER)
# The most that a term may need, for each kind of owner to be enough.
_ENOUGH = {
    Owner.PERSON: Needs.A_PERSON,
    Owner.ACTIVITY: Needs.ROWS_ABOUT_PEOPLE,
    None: Needs.NO_BUSINESS,
    Owner.PARTNER: Needs.NO_OTHER_OWNER,
    Owner.THING: Needs.NO_OTHER_OWNER,
    Owner.OTHER: Needs.NOTHING,
}
# A name or a state after one of these is that of whoever is sent or charged something.
_ADDRESSED = word_set("shipping billing ship bill delivery mailing mail address deliver card")
# These are parts of an address only in a table that has one.
_IN_AN_ADDRESS = phrases("state region zone road unit_number")
# A plain `name` in one of these tables is that of whoever wrote or made the entry.
_SIGNED = word_set("comment guestbook signature rsvp inquiry enquiry donation")
# These are the person's in any table that has a person's key.
_ON_ANY_FORM = phrases("signature bio display_name income")
# So many things have these that a word before them which we do not know is likely to be their owner.
_OF_ANYTHING = phrases(
    "url state slug aim hostname mail license area icon login pay location homepage house region daily_rate height"
    " weight territory zone"
)


def is_personal(term: Term, table: Table, whose: Owner | None = None) -> bool:
    """`whose` is the owner that the column's description names."""
    if _means_something_else(term, table):
        return False
    # On a payslip, any rate or bonus is the employee's, whatever it is for.
    if term.needs is Needs.NOTHING or term.pii_class == table.records == "income":
        return True
    is_at_a_bank = term.pii_class in ("bank_account", "iban")
    said = owner_in(tuple(word for word in term.before if not (is_at_a_bank and word == "bank")), table) or whose
    if term.words[0] in CLINICAL and table.is_about_care:
        # With no id to lead to a patient, a `result` is that of a calculation, such as the cost of a stay.
        is_a_metric = term.words == ("result",) and not (table.has_an_id or table.has_rows_of_people)
        return said not in NO_PEOPLE and table.owner is not Owner.OTHER and not is_a_metric
    if term.words not in TERMS:
        return False
    if term.needs >= Needs.ROWS_ABOUT_PEOPLE and _goes_with_a_neighbour(term, table, said):
        return True
    if term.needs is Needs.A_PERSON:
        return _is_a_persons(term, table, whose)
    return _has_a_fitting_owner(term, table, said)


def owner_in(before: Words, table: Table) -> Owner | None:
    """Return whose value it is, if the words before its term say so. `store_billing_city` is the store's."""
    found = None
    for word in reversed(before):
        is_a_relative = table.owner is Owner.PERSON or (table.owner is Owner.ACTIVITY and word != "partner")
        if word in vocabulary.RELATIVES and is_a_relative:
            return Owner.PERSON
        if word == table.noun and table.owner is Owner.PERSON:
            return Owner.PERSON
        # A person's `office_phone` is still theirs.
        owner = None if word in VARIANTS and table.owner is Owner.PERSON else table.owner_called(word)
        if owner not in (None, Owner.ACTIVITY):
            return owner
        found = found or owner
    return found


def _means_something_else(term: Term, table: Table) -> bool:
    if term.is_unsure and not _is_among_a_persons_details(term, table):
        return True
    if term.pii_class in TRAITS:
        return _is_a_code_of_its_table(term, table)
    if term.words == ("location",) and term.before and term.after:
        # In `ship_from_location_city`, the location is the owner.
        return True
    if term.words == ("session", "id"):
        # Surveys and courses have sessions too.
        return not (VARIANTS | {"user", "login"}).issuperset(term.before)
    return term.pii_class == "birth_date" and not vocabulary.ANIMALS.isdisjoint(term.before or table.words[-1:])


def _is_among_a_persons_details(term: Term, table: Table) -> bool:
    is_in_an_address = term.pii_class == "address" and table.noun == "address"
    return term.needs < Needs.A_PERSON and (table.owner is Owner.PERSON or is_in_an_address)


def _is_a_code_of_its_table(term: Term, table: Table) -> bool:
    """Whether it is the table's own key, or the table only lists the codes, as one of all religions does."""
    named = tuple(word for word in table.words if word not in ("type", "code") or word in term.words)
    if named[-len(term.words) :] != term.words:
        return False
    is_a_list = not table.has_rows_of_people and (term.pii_class != "health" or "name" in term.after)
    return is_a_list or term.after in (("id",), ("type",))


def _goes_with_a_neighbour(term: Term, table: Table, said: Owner | None) -> bool:
    """Whether it belongs with a personal column: the name beside an email address, or the city beside a street."""
    if term.words == ("name",):
        is_free = (said or table.owner) in (None, Owner.ACTIVITY) or (said is None and bool(term.before))
        wanted = (other for other in table.beside(term) if is_free and other.pii_class in ("email", "phone"))
    elif term.pii_class == "address":
        wanted = (other for other in table.beside(term) if other.pii_class == "address" and other.needs < term.needs)
    else:
        return False
    return any(is_personal(other, table) for other in wanted)


def _has_a_fitting_owner(term: Term, table: Table, said: Owner | None) -> bool:
    if said is Owner.ACTIVITY and table.owner in (Owner.OTHER, Owner.PARTNER):
        said = table.owner
    if term.pii_class == "credential" and said is not Owner.PERSON:
        return _is_a_persons_credential(term, table, said)
    if said is Owner.THING and table.owner is Owner.PERSON and term.pii_class in (*TRAITS, "income"):
        return True
    if said is Owner.THING and table.owner is Owner.ACTIVITY and term.pii_class == "income":
        return term.needs <= Needs.NO_BUSINESS
    if said is Owner.OTHER and table.owner is Owner.PERSON and term.pii_class == "username":
        # `ldap_username` is what the person is called in that system.
        return vocabulary.DIRECTORIES.issuperset(term.before)
    if said is None and term.pii_class == "ip_address":
        return not table.is_about_machines
    if term.pii_class == "health" and (said or table.owner) is None:
        # Whatever a table of unknown rows is about, a drug in it was most likely given to someone.
        return True
    return term.needs <= _ENOUGH[said or table.owner]


def _is_a_persons_credential(term: Term, table: Table, said: Owner | None) -> bool:
    is_their_account = table.owner is Owner.ACTIVITY and table.noun == "account"
    if said is not Owner.OTHER and (table.owner is Owner.PERSON or is_their_account):
        return True
    owner = said or table.owner
    if owner is Owner.ACTIVITY and term.needs is Needs.ROWS_ABOUT_PEOPLE:
        signs_in = not vocabulary.SIGN_IN.isdisjoint(table.words + term.before)
        return signs_in or (table.has_rows_of_people and term.words == ("token",))
    return term.needs <= _ENOUGH[owner]


def _is_a_persons(term: Term, table: Table, whose: Owner | None) -> bool:
    """Anything has a name, so the word next to it must be a person: `customer_name`, but not `customer_plan_name`."""
    nearest = next((word for word in reversed(term.before) if not _says_which(word)), None)
    said, is_of_people = owner_in(term.before, table), table.owner is Owner.PERSON
    if term.words in _IN_AN_ADDRESS and table.has_an_address and table.owner in (Owner.PERSON, Owner.ACTIVITY):
        return said in (Owner.PERSON, Owner.ACTIVITY) or nearest is None
    if term.words in (("url",), ("state",)) and nearest not in _ADDRESSED:
        # An API gives each of its records a `url`.
        is_their_page = not term.before and is_of_people and not table.is_copied_from_an_api
        return term.words == ("url",) and (nearest == "author" or is_their_page)
    if nearest is None:
        return _is_of_the_rows(term, table, whose)
    if nearest in _ADDRESSED and (term.pii_class == "address" or term.words == ("name",)):
        return table.owner not in NO_PEOPLE and said not in NO_PEOPLE
    if is_of_people and (nearest == "profile" or table.is_called(nearest)):
        return True
    is_rare = term.pii_class != "name" and term.words not in _OF_ANYTHING
    if is_of_people and is_rare and (said is None or (said is Owner.ACTIVITY and term.pii_class == "address")):
        return True
    return nearest == "by" or (nearest != "profile" and Owner.PERSON in (owner_in((nearest,), table), whose))


def _is_of_the_rows(term: Term, table: Table, whose: Owner | None) -> bool:
    """Whether it is a person's, when the column's name does not say whose it is."""
    if not {"business", "office", "home", "source"}.isdisjoint(term.before):
        return term.words != ("name",) and table.owner is Owner.PERSON
    if table.owner is Owner.ACTIVITY:
        is_signed = table.noun in _SIGNED and term.pii_class in ("name", "username") and term.words != ("slug",)
        is_a_household = table.noun == "address" or (table.words, term.words) == (("family",), ("name",))
        if is_signed or is_a_household or (term.words in _ON_ANY_FORM and table.has_rows_of_people):
            return True
    return (whose or table.owner) is Owner.PERSON


def _says_which(word: str) -> bool:
    """Whether it picks one form of a value, as `preferred` and `abbreviated` do, and names no owner."""
    return word in VARIANTS or is_short_form(word) or (word.endswith("ed") and not is_known(word))
