"""The fingerprints of one relation: its set of rows, and each column's value in such a row."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from hashlib import blake2b
from typing import NamedTuple


def digest(*parts: object) -> str:
    return blake2b(repr(parts).encode(), digest_size=12).hexdigest()


class Term(NamedTuple):
    """The fingerprint of one value."""

    whole: str
    # The fingerprint without the outermost cast. It equals `whole` if there is no such cast.
    uncast: str


def term(*parts: object) -> Term:
    whole = digest(*parts)
    return Term(whole, whole)


def tagged(inner: Term, *tag: object) -> Term:
    return Term(digest(*tag, inner.whole), digest(*tag, inner.uncast))


@dataclass(frozen=True)
class Unnamed:
    """The columns of a relation that a `*` may bring, but whose names are not known."""

    column: Callable[[str], Term]
    # A catalog says that there are none, but it may be stale.
    listed: bool = False
    excluded: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Fingerprints:
    rows: str
    # In order, under names in lower case.
    columns: tuple[tuple[str, Term], ...] = ()
    unnamed: tuple[Unnamed, ...] = ()
    # How many tables are joined in it.
    width: int = 1
    # An outermost ORDER BY that chooses no rows.
    order: str = ""

    @property
    def is_open(self) -> bool:
        """Whether the relation may have columns whose names are not known."""
        return any(not rest.listed for rest in self.unnamed)

    @property
    def others(self) -> tuple[object, ...]:
        """Return one fingerprint for each group of columns whose names are not known."""
        return tuple((rest.column("*").whole, sorted(rest.excluded)) for rest in self.unnamed if not rest.listed)

    @property
    def everything(self) -> str:
        return digest(self.rows, [(name, value.whole) for name, value in self.columns], self.others)

    def column(self, name: str) -> Term:
        return next((value for own, value in self.columns if own == name), None) or self.guess(name)

    def guess(self, name: str) -> Term:
        """Return the fingerprint of a column that is not among the named ones."""
        rests = [rest for rest in self.unnamed if name not in rest.excluded]
        found = [rest.column(name) for rest in [rest for rest in rests if not rest.listed] or rests]
        if len(found) == 1:
            return found[0]
        return term("one of", found) if found else term("unknown", name, self.everything)

    def mapped(self, change: Callable[[Term], Term]) -> "Fingerprints":
        def through(rest: Unnamed) -> Unnamed:
            return replace(rest, column=lambda name: change(rest.column(name)))

        columns = tuple((name, change(value)) for name, value in self.columns)
        return replace(self, columns=columns, unnamed=tuple(map(through, self.unnamed)))

    def renamed(self, names: list[str]) -> "Fingerprints":
        """Apply an alias's list of column names, which go by position."""
        if not names:
            return self
        if self.is_open or len(names) > len(self.columns):
            whole = self.everything
            columns = tuple((name, term("position", index, whole)) for index, name in enumerate(names))
            return replace(opaque(digest(whole, len(names))), rows=self.rows, columns=columns)
        values = (value for _, value in self.columns)
        return replace(self, columns=(*zip(names, values, strict=False), *self.columns[len(names) :]))


def opaque(whole: str) -> Fingerprints:
    """Return a relation whose rows and columns all change when `whole` does."""
    return Fingerprints(whole, unnamed=(Unnamed(lambda name: term(whole, name)),))
