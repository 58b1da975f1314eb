"""Splits a name into plain words: `custFirstName`, `CUST_FNAME` and `customerfirstname` give the same three."""

import re
import unicodedata
from functools import cache

from dbt_weir.checks.personal import vocabulary
from dbt_weir.checks.personal.spellings import SPELLED_OUT
from dbt_weir.checks.personal.terms import CLINICAL, TERMS

Words = tuple[str, ...]

_TOKEN = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SPLIT_BY_CASE = re.compile(r"(?<![a-z])e[-_ ]mail|Linked[I]n|IPv|WhatsApp|WeChat|PayPal|GitHub", re.IGNORECASE)
_KNOWN = frozenset().union(
    *TERMS,
    *vocabulary.ENDINGS.values(),
    CLINICAL,
    vocabulary.OWNERS,
    vocabulary.RELATIVES,
    vocabulary.CONTENTS,
    vocabulary.SIGN_IN,
    vocabulary.ABOUT,
    vocabulary.PROTOCOLS,
    vocabulary.VARIANTS,
    vocabulary.OF_A_TRAIT,
    vocabulary.DESCRIBES,
    vocabulary.SWITCHES,
    vocabulary.TABLE_FILLERS,
    vocabulary.NEUTRAL,
    vocabulary.CONNECTS,
    vocabulary.PAY,
    vocabulary.ANIMALS,
)
# Other words of two letters would be found inside any name.
_SHORT_PIECES = frozenset({"id", "ip", "no", "to", "of", "by", "is", "cc", "on"})
# Ordinary words that happen to be made of known ones, or to end in one.
_WHOLE = vocabulary.word_set(
    """
    message package percentage usage storage coverage mileage postage passage capacity statement ethnicity trace
    embrace relationship membership ownership tooltip headphone microphone smartphone iphone voicemail estate issn
    onsite offsite payload
"""
)
# A name that ends in one of these has that word at its end, whatever comes before it.
_ENDS = re.compile(
    r"(.+?)(email|phone|password|passwd|address|birthday|salary|token|name"
    r"|zipcode|postcode|salt|country|street|mobile|fax|gender|addr|dob|ssn|iban|birthdate|secret|latitude|longitude|avatar"
    r"|photo|nationality|religion|ethnicity|diagnosis|detail|info"
    r"|publickey|privatekey|firstname|lastname|username)s?"
)
_STARTS = re.compile(
    r"(email|phone|birth|passport|password|customer|employee|patient|student|user|member)(?!ed$|ing$|able$|less$)(.{2,})"
)
_LONGEST_TOKEN, _LONGEST_SHORT_FORM = 40, 3


@cache
def split(name: str) -> Words:
    if "4" in name:
        name = re.sub("(?i)^(card_?|cc_?)?last_?4", "card_last_four_", name)
    if (stem := name.rstrip("0123456789_")) != name:
        # Numbered columns share the work.
        return split(stem)
    if not name.isascii():
        name = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    if not name.islower() and name.lower() in SPELLED_OUT:
        name = name.lower()
    if "2" in name:
        name = re.sub("(?i)2fa", "_otp_", name)
    if "mail" in name or not name.islower():
        name = _SPLIT_BY_CASE.sub(lambda match: re.sub("[-_ ]", "", match[0]).capitalize(), name)
    words = tuple([word for token in _TOKEN.findall(name) for word in _read(token)])
    # By itself, `long` is no variant of anything.
    return ("longitude",) if words == ("long",) else words


@cache
def _read(token: str) -> Words:
    token = token.lower()
    if token in _WHOLE or len(token) > _LONGEST_TOKEN:
        return (token,)
    if token == "ipv":
        return ("ip",)
    if words := _known(token) or _pieces(token):
        return words
    if token[-1] in "abc" and len(token) > 3 and (words := _known(token[:-1])) and words[-1:] in TERMS:
        return (*words, token[-1])
    match = _ENDS.fullmatch(token) or _STARTS.fullmatch(token)
    return (*_read(match[1]), *_read(match[2])) if match else (token,)


def is_known(word: str) -> bool:
    return _known(word) is not None


def is_short_form(word: str) -> bool:
    """Whether it is an unknown word so short that it must stand for something, such as the table's own name."""
    return len(word) <= _LONGEST_SHORT_FORM and word not in _KNOWN


def _known(token: str) -> Words | None:
    is_plural = token.endswith("s") and len(token) > 2
    singulars = (token[:-1], token.removesuffix("es"), token.removesuffix("ies") + "y") if is_plural else ()
    for word in (token, *singulars):
        if word in SPELLED_OUT:
            return SPELLED_OUT[word]
        if word in _KNOWN and (len(word) > 1 or word == token):
            return (word,)
    return None


@cache
def _pieces(token: str) -> Words | None:
    """Return the known words that were run together to make the token, if it has nothing else."""
    for end in range(len(token) - 2, 1, -1):
        if (first := _piece(token[:end])) and (rest := _piece(token[end:]) or _pieces(token[end:])):
            return (*first, *rest)
    return None


def _piece(text: str) -> Words | None:
    return _known(text) if len(text) > 2 or text in _SHORT_PIECES else None
