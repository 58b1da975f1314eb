"""Weighs the rules' guess for each column of a table against the classifier's score."""

from collections.abc import Sequence

from dbt_weir.checks.personal.classifier import scores
from dbt_weir.checks.personal.guess import Guess, guess, is_ruled_out
from dbt_weir.checks.personal.matching import Term, read_description, says_personal, terms_in_name
from dbt_weir.checks.personal.tables import Table
from dbt_weir.checks.personal.terms import Needs
from dbt_weir.checks.personal.vocabulary import Owner
from dbt_weir.checks.personal.words import split
from dbt_weir.checks.personal_names import by_name
from dbt_weir.project.values import PERSONAL

BY_LIKENESS = "its likeness to personal columns of other schemas"
# In log-odds. They make recall and precision equal on schemas that the classifier was not trained on, so set them
# again with new weights.
_SUSPECTED_ABOVE, _OVERRULED_BELOW = 0.2, -2.2
# A supplier may be one person, which the classifier's labels do not allow for.
_OF_A_SOLE_TRADER = frozenset({"email", "phone", "iban", "bank_account"})


def judge(table: Table, columns: Sequence[str], descriptions: Sequence[str]) -> list[Guess | None]:
    guesses = [guess(column, table, text) for column, text in zip(columns, descriptions, strict=True)]
    for index, score in scores(table, descriptions, guesses).items():
        column, text, guessed = table.columns[index], descriptions[index], guesses[index]
        if guessed and score < _OVERRULED_BELOW and not _always_counts(guessed, column, table, text):
            guesses[index] = guessed._replace(is_overruled=True)
        elif not guessed and score > _SUSPECTED_ABOVE and not _never_counts(columns[index], table, text):
            terms = _sure_terms(column, text)
            guesses[index] = Guess(terms[0].pii_class if terms else PERSONAL, BY_LIKENESS)
    return guesses


def _always_counts(guessed: Guess, column: str, table: Table, description: str) -> bool:
    """Whether the guess has such plain grounds that no score overrules it."""
    return (
        by_name(column, ())[0]
        or any(term.needs is Needs.NOTHING for term in _sure_terms(column, description))
        or says_personal(description)
        or (table.owner is Owner.PARTNER and guessed.pii_class in _OF_A_SOLE_TRADER)
    )


def _never_counts(column: str, table: Table, description: str) -> bool:
    """Whether its description rules it out, or it is the key beside a value, as `email_id` is beside `email`."""
    words = split(table.plain(column))
    return (words[-1:] == ("id",) and table.has(*words[:-1])) or is_ruled_out(column, table, description)


def _sure_terms(column: str, description: str) -> list[Term]:
    return [term for term in (*terms_in_name(column), *read_description(description).terms) if not term.is_unsure]
