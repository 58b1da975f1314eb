"""Finds the terms for personal data in a column's name, and in its description."""

import re
from functools import cache
from typing import NamedTuple

from dbt_weir.checks.personal import vocabulary
from dbt_weir.checks.personal.spellings import SPELLED_OUT
from dbt_weir.checks.personal.terms import CLINICAL, TERMS, TRAITS, Needs
from dbt_weir.checks.personal.vocabulary import OWNERS, VARIANTS, Owner
from dbt_weir.checks.personal.words import Words, is_short_form, split

_LONGEST_TERM = max(map(len, TERMS))
_LAST_WORDS = frozenset(term[-1] for term in TERMS) | CLINICAL
_COMMON = VARIANTS | vocabulary.ABOUT | set(OWNERS)
_COMMONEST = vocabulary.word_set(
    "id code key date name user customer account order to from of for on at one last first status time"
)
# The rarest word of each term. Few names and descriptions have one, which spares the rest all further work.
_CUES = frozenset(min(term, key=lambda word: (word in _COMMONEST, word in _COMMON)) for term in TERMS) | CLINICAL
_SHORT_CUES = {short for short, words in SPELLED_OUT.items() if not _CUES.isdisjoint(words)}
_CUES_IN_TEXT = frozenset(
    f"{word}{ending}".encode() for word in (*_CUES, *_SHORT_CUES, "zipcode", "birthdate") for ending in ("", "s")
)
# A description says what a column holds in its first words.
_OPENING_WORDS = 6
_ONLY_LETTERS = bytes(code | 32 if code < 128 and chr(code).isalpha() else 32 for code in range(256))
# `email_customer` is an email address, but `country_manager` is no country.
_MAY_COME_FIRST = frozenset({"name", "email", "phone", "birth_date", "ip_address", "photo", "national_id", "health"})
# The words before a term that leave a value of its class what it is: `is_pregnant`, `total_salary`.
_HARMLESS = {
    "name": {"sent", "send", "receive", "verified"},
    **dict.fromkeys(TRAITS, vocabulary.ASKS | {"id", "fk"}),
    "income": {"total", "before", "after"},
    "birth_date": {"date", "time", "verified"},
}
# The key of one of these is a code from a list, and so says what the patient has.
_CODED = vocabulary.phrases("diagnosis symptom disease vaccine drug blood_group blood_type")
# These also name ways to reach people, so most words after them make something else: `email_engagement`.
_CHANNELS = frozenset({"email", "phone"})
_SAYS_PII = re.compile(r"\b(?:pii|phi|personally identif|protected health)")
_SAYS_PERSONAL = re.compile(r"\bpersonal (?:data|information)")
_DENIES = re.compile(r"\b(?:no|not|non|never|without|free|remov\w+|exclud\w+|redact\w+|whether|if)\b")
# The first noun phrase of a description, and the one that says whose it is: "The name of the customer who ...".
_SUBJECT = re.compile(
    r"(?:(?:this (?:column|field) )?(?:is|contains|holds|stores|represents) )?(?:the |an? )?([\w'\u2019/ -]{2,60}?)"
    r"(?: (?:of|for|associated with) (?:the|an?|this|each|one|your) ([a-z'\u2019 -]+?))?"
    r"(?:$|[.,;:(\n]| of (?:the|an?|this) | (?:for|that|which|who|whom|where|when|with|in|on|at|to|as|from"
    r"|used|given to|by|if|associated|provided) )"
)
# Quotes, labels, and words that say nothing of the value. "Individual name" names no individual.
_NOISE = re.compile(
    r'"|`|optional |individual (?=name of)|user.defined |^\(\w+\) |^\w+ info: '
    r"|^(?:an? |the )?(?:\w+ )?(?:hash|list) of "
)
_A_FLAG = re.compile(
    r"(?:an? )?(?:boolean|flag|whether|true if|set to (?:1|true)|(?:indicates|specifies) (?:whether|if))\b"
)
_A_KEY = re.compile(r"(?:an? |the )?(?:(?:foreign|surrogate) key|fk|references?(?: to| the))\b")
_NOT_A_VALUE = re.compile(r"whether|indicat|determin|true|false|boolean|flag|number of|count|total|type|how |when ")


class Term(NamedTuple):
    pii_class: str
    needs: Needs
    before: Words
    words: Words
    after: Words
    # Whether a word after it may change its meaning, so that it counts only among a person's own details.
    is_unsure: bool = False


class Described(NamedTuple):
    """What a description says that the column holds, and whose it says that is."""

    terms: tuple[Term, ...] = ()
    whose: Owner | None = None
    is_a_flag: bool = False
    is_a_key: bool = False


@cache
def terms_in_name(column: str) -> tuple[Term, ...]:
    words = split(column)
    if _CUES.isdisjoint(words):
        return ()
    if words[0] == "unique" and not column.lower().endswith("s"):
        # `unique_emails` counts them, and `unique_email` is one.
        return tuple(term._replace(is_unsure=True) for term in terms_in(words[1:]))
    if (terms := terms_in(words)) or OWNERS.get(words[-1]) is not Owner.PERSON or words[0] in vocabulary.DESCRIBES:
        return terms
    # `age_of_dependent` is `dependent_age`.
    turned = terms_in(words[-1:] + words[:-1])
    return tuple(term for term in turned if term.pii_class in _MAY_COME_FIRST or term.needs <= Needs.NO_BUSINESS)


def terms_in(words: Words) -> tuple[Term, ...]:
    """Return each term that no other word turns into something else, starting with the one that needs least."""
    if not vocabulary.OTHER_MEANINGS.isdisjoint((words[-2:], words[-3:-1] if words[-1:] == ("code",) else ())):
        return ()
    ends = (end for end in range(len(words), 0, -1) if words[end - 1] in _LAST_WORDS)
    return tuple(sorted(filter(None, (_ending_at(words, end) for end in ends)), key=_surest_first))


def _surest_first(term: Term) -> tuple[bool, Needs]:
    return term.is_unsure, term.needs


def _ending_at(words: Words, end: int) -> Term | None:
    starts = range(max(end - _LONGEST_TERM, 0), end)
    start = next((start for start in starts if words[start:end] in TERMS), end - 1)
    before, own, after = words[:start], words[start:end], words[end:]
    if own not in TERMS and own[0] not in CLINICAL:
        return None
    pii_class, needs = TERMS.get(own, ("health", Needs.A_PERSON))
    if _describing(before).difference(_HARMLESS.get(pii_class, ())):
        return None
    if pii_class == "health" and after[-1:] == ("id",) and "concept" not in after and own not in _CODED:
        # It is the key of a record, such as one reading, and no code.
        return None
    if own == ("address",) and after == ("name",) and before:
        # `billing_address_name` is the name of whoever is billed.
        return None
    others = [word for word in after if not _may_follow(word, pii_class, needs)]
    is_usual = own in TERMS and (*before[-1:], *own) not in vocabulary.OTHER_MEANINGS
    if others and not (is_usual and all(_says_little(word, pii_class) for word in others)):
        return None
    return Term(pii_class, needs, before, own, after, bool(others))


def _describing(before: Words) -> frozenset[str]:
    """`sent_via_email` is a flag, but `via_source_email` is an address."""
    nearest = [word for word in before if word not in VARIANTS and word not in ("billing", "shipping")][-1:]
    found = vocabulary.DESCRIBES.intersection(before) | vocabulary.SWITCHES.intersection(nearest)
    return found - {"via"} if found and before[-1] != "via" else found


def _says_little(word: str, pii_class: str) -> bool:
    """Whether it is not known to make a fact about a value, or another thing, of the term before it."""
    if pii_class in _CHANNELS or word in vocabulary.ABOUT or word == "public" or word.endswith(("ed", "ing", "able")):
        return False
    return word not in OWNERS or (pii_class == "ip_address" and OWNERS[word] is Owner.ACTIVITY)


def _may_follow(word: str, pii_class: str, needs: Needs) -> bool:
    if word in VARIANTS or is_short_form(word):
        # `email_public` says whether others may see it.
        return word != "public"
    if word == "id" and needs is Needs.A_PERSON and pii_class not in TRAITS:
        return False
    if word in (vocabulary.OF_A_TRAIT if pii_class in TRAITS else vocabulary.ENDINGS.get(pii_class, frozenset())):
        return True
    if pii_class == "address" and TERMS.get((word,), ("",))[0] == pii_class:
        # One column may serve for either: `city_village`.
        return True
    # Little but a fact about it can follow a term that only people have: `last_name_phonetic`.
    is_telling = needs is Needs.NOTHING and pii_class not in ("card", "credential")
    return is_telling and word not in vocabulary.ABOUT and OWNERS.get(word) in (None, Owner.PERSON)


def has_a_cue(description: str) -> bool:
    text = description.lower()
    opening = text.encode(errors="ignore").translate(_ONLY_LETTERS).split(None, _OPENING_WORDS)[:_OPENING_WORDS]
    return not _CUES_IN_TEXT.isdisjoint(opening) or "pii" in text or "phi" in text or "personal" in text


@cache
def read_description(description: str) -> Described:
    text = _NOISE.sub("", description[:160].strip().lower())
    if _A_FLAG.match(text):
        return Described(is_a_flag=True)
    if _A_KEY.match(text):
        return Described(is_a_key=True)
    match = _SUBJECT.match(text)
    return _read_phrases(match[1], match[2] or "") if match else Described()


@cache
def _read_phrases(subject: str, owner: str) -> Described:
    if _NOT_A_VALUE.match(subject):
        return Described()
    words = split(subject)
    # "The phone number or client identifier" may be a phone number.
    readings = (words, words[: words.index("or")]) if "or" in words else (words,)
    terms = tuple(term for each in readings for term in terms_in(each) if not term.is_unsure)
    own, of = _owner_in(terms[0].before if terms else words[:-1]), _owner_in(split(owner))
    # "The organization name of the requester" is the organization's.
    return Described(terms, own if own is Owner.OTHER or (own and not of) else of)


def _owner_in(words: Words) -> Owner | None:
    """The last word says what a phrase is about, unless an earlier one names equipment: "the POS device"."""
    if words[-1:] == ("device",) and not vocabulary.EQUIPMENT.isdisjoint(words):
        return Owner.OTHER
    if len(words) > 1 and words[-1] == "location" and (earlier := _owner_in(tuple(w for w in words[:-1] if w != "s"))):
        return earlier
    return OWNERS.get(words[-1]) if words and words[-1] not in VARIANTS else None


@cache
def says_personal(description: str, *, of_a_key: bool = False) -> bool:
    """The key "of each personal information record" is not personal itself."""
    text = description.lower()
    return bool(_SAYS_PII.search(text) or (not of_a_key and _SAYS_PERSONAL.search(text))) and not _DENIES.search(text)
