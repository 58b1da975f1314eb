"""Describes a column to the classifier, as strings such as `last:email`. None depends on the order of the columns.

The weights are learned for exactly these features, so a change here needs scripts/classifier to be run again.
"""

import re
from collections.abc import Container, Iterable, Sequence
from functools import cache
from itertools import pairwise

from dbt_weir.checks.personal import vocabulary
from dbt_weir.checks.personal.guess import Guess
from dbt_weir.checks.personal.matching import read_description, terms_in_name
from dbt_weir.checks.personal.owners import owner_in
from dbt_weir.checks.personal.tables import Table
from dbt_weir.checks.personal.terms import CLINICAL, TERMS
from dbt_weir.checks.personal.words import is_known, split

Features = tuple[str, ...]
# In these features the value is a word, whose meaning counts even if no labelled column had it in that place.
WORD_PLACES = "first", "last", "word", "noun", "table", "opening", "text"

_WORD_LISTS = {
    "about": vocabulary.ABOUT,
    "bookkeeping": vocabulary.BOOKKEEPING,
    "care": vocabulary.CARE,
    "clinical": CLINICAL,
    "contents": vocabulary.CONTENTS,
    "counted": vocabulary.COUNTED,
    "describes": vocabulary.DESCRIBES,
    "part_of_pay": vocabulary.PARTS_OF_PAY,
    "pay": vocabulary.PAY,
    "role": vocabulary.ROLES,
    "sign_in": vocabulary.SIGN_IN,
    "variant": vocabulary.VARIANTS,
}
# Chinese has no spaces, and most of its words are two characters long.
_CHINESE_PAIRS = re.compile("(?=([\u4e00-\u9fff]{2}))")
_LONGEST_NAME, _LONGEST_DESCRIPTION, _WORDS_READ, _OPENING_WORDS, _NGRAM = 64, 160, 14, 3, 4


def of_name(column: str) -> Features:
    words = split(column[-_LONGEST_NAME:]) or ("",)
    # Runs of letters let it read an abbreviation or a misspelling, which is in no list of words.
    unknown = [f"^{word}$" for word in words if not is_known(word)]
    terms = terms_in_name(column)[:1]
    return (
        f"name:{'_'.join(words)}",
        f"length:{min(len(words), 5)}",
        f"numbered:{column[-1:].isdigit()}",
        f"first:{words[0]}",
        f"last:{words[-1]}",
        *_each("word", words),
        *_each("pair", map("_".join, pairwise(words))),
        *_each("letters", (word[i : i + _NGRAM] for word in unknown for i in range(len(word) - _NGRAM + 1))),
        *_kinds("last", words[-1:]),
        *_kinds("first", words[:-1][:1]),
        *_kinds("middle", words[1:-1]),
        *_each("term", (x for t in terms for x in (t.pii_class, t.needs.name, str(t.is_unsure), "_".join(t.words)))),
    )


def of_description(description: str) -> Features:
    if not description:
        return ("described:no",)
    text = description[:_LONGEST_DESCRIPTION]
    words = [word for part in text.split()[:_WORDS_READ] for word in split(part) if word not in ("the", "a", "an")]
    terms, whose, is_a_flag, is_a_key = read_description(text)
    return (
        f"described:{whose and whose.name},{is_a_flag},{is_a_key}",
        *_each("described", (x for term in terms[:1] for x in (term.pii_class, term.needs.name))),
        *_each("opening", words[:_OPENING_WORDS]),
        *_each("text", [*words[_OPENING_WORDS:], *_CHINESE_PAIRS.findall(text[:_WORDS_READ])]),
        *_kinds("opening", words[:_OPENING_WORDS]),
        *_kinds("text", words[_OPENING_WORDS:]),
    )


def of_table(table: Table, guesses: Sequence[Guess | None]) -> Features:
    """`guesses` has the rules' guess for each of the table's columns."""
    classes = [each.pii_class for each in guesses if each]
    facts = {
        "care": table.is_about_care,
        "patients": table.has_patients,
        "people": table.has_rows_of_people,
        "address": table.has_an_address,
        "machines": table.is_about_machines,
    }
    return (
        f"owner:{table.owner and table.owner.name}",
        f"records:{table.records}",
        f"guessed:{min(len(classes).bit_length(), 4)}",
        f"share:{6 * len(classes) // len(guesses)}",
        f"noun:{table.noun}",
        *_each("table", table.words[-_WORDS_READ:]),
        *_kinds("noun", table.words[-1:]),
        *_kinds("table", table.words[:-1]),
        *_each("has", (fact for fact, holds in facts.items() if holds)),
        *_each("holds", classes),
    )


def in_context(column: str, table: Table, guess: Guess | None) -> Features:
    """Return the rules' guess for the column, and how its name relates to its table's."""
    words = split(column) or ("",)
    said, owner = owner_in(words[:-1], table), table.owner and table.owner.name
    return (
        f"guess:{guess and guess.pii_class},{owner}",
        f"evidence:{guess and guess.evidence}",
        f"said:{said and said.name},{words[0] in table.words},{words[-1] in table.words}",
    )


def parts_of(word: str, words: Container[str]) -> list[str]:
    """Return the word if it is one of `words`, or else the longest of them that it starts and ends with."""
    if word in words:
        return [word]
    sizes = range(min(len(word), _LONGEST_NAME) - 1, _NGRAM - 1, -1)
    end = next((word[-size:] for size in sizes if word[-size:] in words), "")
    start = next((word[:size] for size in sizes if word[:size] in words and size + len(end) <= len(word) + 1), "")
    return [part for part in (start, end) if part]


def _each(kind: str, values: Iterable[str]) -> list[str]:
    return [f"{kind}:{value}" for value in dict.fromkeys(values)]


def _kinds(place: str, words: Iterable[str]) -> list[str]:
    return _each(f"{place}_kind", (kind for word in words for kind in _kinds_of(word)))


@cache
def _kinds_of(word: str) -> Features:
    kinds = [name for name, words in _WORD_LISTS.items() if word in words]
    if owner := vocabulary.OWNERS.get(word):
        kinds.append(owner.name)
    if term := TERMS.get((word,)):
        kinds += term[0], term[1].name
    return tuple(kinds) or ("known" if is_known(word) else "unknown",)
