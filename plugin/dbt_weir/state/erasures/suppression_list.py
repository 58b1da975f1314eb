"""The suppression record: a keyed hash of each erased id, in `<the target's schema>_weir`.

No id is ever sent to the warehouse. It is hashed here, and the warehouse hashes its own key columns to compare.
"""

import re
import secrets
from collections.abc import Iterable, Mapping, Sequence
from enum import Enum
from hashlib import sha256
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from dbt_weir.errors import InputError, check_format
from dbt_weir.project.model import Node
from dbt_weir.state.store import Store, store_beside
from dbt_weir.warehouses.connection import Connection, Writer
from dbt_weir.warehouses.erasing import Erasing, erasing_for
from dbt_weir.warehouses.quoting import literal
from dbt_weir.warehouses.registry import engine_for

KEY, RECORD, RECEIPTS = "erasure_key", "erased_subjects", "erasure_receipts"
# Of the rows in all three. It covers how a digest is made.
FORMAT = 1
_COLUMNS = {
    RECEIPTS: "format_version integer, erasure_id varchar, record varchar",
    RECORD: "format_version integer, subject varchar, digest varchar, pseudonym varchar, erasure_id varchar",
}
_NUMBER = "^0*([0-9]+)([.]0*)?$"
_DIGEST_LENGTH = 32
# What the shipped macros leave in SQL that is compiled for analysis.
_MARK = "/* weir_erased */"


class Spelling(Enum):
    EXACT = "exact"
    # Whatever its letter case and leading zeros, for a project whose staging models change those.
    ANY = "any"


class Entry(Struct, frozen=True):
    """One person, to be recorded."""

    # The id, and then the other forms that the project's models give it.
    texts: tuple[str, ...]
    spelling: Spelling


class Credentials(Protocol):
    """The part of a dbt target's credentials that says where it builds."""

    type: str
    database: str | None
    schema: str


def erasure_store(target: Credentials) -> Store:
    """Return the schema in which a target keeps its suppression list and its receipts."""
    engine = engine_for(target.type)
    return store_beside(engine, engine.schema(target.database or "", target.schema))


def applies_record(node: Node) -> bool:
    """Whether its SQL calls weir_is_erased or weir_pseudonymised."""
    return any(_MARK in sql for sql in (node.code.ordinary, node.code.full_refresh) if sql)


def is_number(text: str) -> bool:
    return bool(re.fullmatch(_NUMBER, text))


def folded(text: str) -> str:
    # Letter by letter, as the engines do it.
    return re.sub(_NUMBER, r"\1", "".join(letter.lower()[0] for letter in text))


class Finder(Struct, frozen=True, kw_only=True):
    """Writes the SQL that finds one subject's erased people."""

    engine: Erasing
    ledger: Store
    subject: str
    # Set while the warehouse has no record, and so no key.
    stand_in_key: str | None = None
    # The digests of ids that are not recorded yet.
    pending: tuple[str, ...] = ()
    # Whether the query has the engine's `record_row` joined to it.
    is_joined: bool = False

    def joined(self) -> tuple["Finder", str]:
        """The finder for a query that has this text after its table, which on some engines spares it subqueries."""
        if self.engine.record_row is None:
            return self, ""
        row = self.engine.record_row.format(record=self._table(RECORD), key=self._table(KEY))
        return replace(self, is_joined=True), f" cross join ({row}) as weir_record"

    def digest(self, text: str, spelling: Spelling) -> str:
        key = literal(self.stand_in_key) if self.stand_in_key else f"(select max(secret) from {self._table(KEY)})"
        key = "weir_secret" if self.is_joined else key
        if spelling is Spelling.ANY:
            text = f"regexp_replace(lower({text}), '{_NUMBER}', '{self.engine.first_group}')"
        keyed = f"{key} || {literal(f'/{self.subject}/{spelling.value}/')} || {text}"
        return f"substr({self.engine.sha256.format(text=keyed)}, 1, {_DIGEST_LENGTH})"

    def among(self, column: str, digests: Iterable[str], spelling: Spelling) -> str:
        return f"{self.digest(as_text(column), spelling)} in ({', '.join(map(literal, digests))})"

    def erased(self, columns: Sequence[str]) -> str:
        """Whether any of the quoted columns holds an erased id. Never NULL."""
        if self.is_joined:
            return f"({' or '.join(f'{self.pseudonym(column)} is not null' for column in columns) or 'false'})"
        tests = [
            f"{self.digest(as_text(column), spelling)} in (select digest from {self._table(RECORD)})"
            for column in columns
            for spelling in (() if self.stand_in_key else Spelling)
        ]
        tests += [self.among(column, self.pending, how) for column in columns for how in Spelling if self.pending]
        return f"coalesce({' or '.join(tests) or 'false'}, false)"

    def pseudonym(self, column: str) -> str:
        pairs = f"select digest, min(pseudonym) as pseudonym from {self._table(RECORD)} group by digest"
        digests = (self.digest(as_text(column), spelling) for spelling in Spelling)
        lookup = "element_at(weir_map, {digest})" if self.is_joined else self.engine.lookup
        return f"coalesce({', '.join(lookup.format(pairs=pairs, digest=digest) for digest in digests)})"

    def pseudonymous(self, columns: Sequence[str]) -> str:
        listed = f"(select pseudonym from {self._table(RECORD)} where subject = {literal(self.subject)})"
        tests = [] if self.stand_in_key else [f"{as_text(column)} in {listed}" for column in columns]
        if self.is_joined:
            tests = [f"element_at(weir_pseudonyms, {as_text(column)}) is not null" for column in columns]
        return f"coalesce({' or '.join(tests) or 'false'}, false)"

    def _table(self, name: str) -> str:
        return str(self.ledger.relation(name))


def as_text(column: str) -> str:
    # DuckDB's trim leaves a tab or a carriage return, which its cast to a number ignores.
    return rf"trim(regexp_replace(regexp_replace(cast({column} as varchar), '^\s+', ''), '\s+$', ''))"


class Record:
    """One subject's part of the record, as read. Not a Struct, whose repr would show the key."""

    def __init__(self, subject: str, key: str | None, pseudonyms: Mapping[str, str]) -> None:
        self.subject, self.pseudonyms = subject, pseudonyms
        # A plan must not make the real key, and hashes with one that it then forgets.
        self.stand_in_key = None if key else secrets.token_hex(32)
        self._key = key or self.stand_in_key

    def digest(self, text: str, spelling: Spelling) -> str:
        keyed = f"{self._key}/{self.subject}/{spelling.value}/{folded(text) if spelling is Spelling.ANY else text}"
        return sha256(keyed.encode(errors="surrogatepass")).hexdigest()[:_DIGEST_LENGTH]

    def pseudonym_of(self, text: str) -> str | None:
        return next(filter(None, (self.pseudonyms.get(self.digest(text, spelling)) for spelling in Spelling)), None)


def erased_subjects(connection: Connection, ledger: Store) -> set[str]:
    """The subjects of which somebody is erased. Raise InputError if the record cannot be applied."""
    tables = ledger.tables(connection)
    if RECORD not in tables:
        name = ledger.schema.database, ledger.schema.name, RECORD
        if erasing_for(ledger.engine.dialect.name).is_hidden(connection, name):
            fix = f"let this role read it, and {ledger.relation(KEY)}"
            raise InputError(ledger.relation(RECORD), "lists the erased people, and cannot be read", fix)
        return set()
    rows = connection.query(f"select subject, max(format_version) from {ledger.relation(RECORD)} group by subject")
    for _, version in rows:
        check_format(ledger.schema, version, FORMAT)
    if rows and not (KEY in tables and connection.query(f"select 1 from {ledger.relation(KEY)} where secret <> ''")):
        cause = "has lost its key, so it recognises nobody who was erased"
        raise InputError(ledger.relation(RECORD), cause, f"restore {ledger.relation(KEY)} from a backup")
    return {subject for subject, _ in rows}


def read_record(connection: Connection, ledger: Store, subject: str) -> Record:
    erased_subjects(connection, ledger)
    if not {KEY, RECORD} <= ledger.tables(connection):
        return Record(subject, None, {})
    [(key,)] = connection.query(f"select max(secret) from {ledger.relation(KEY)}")
    rows = connection.query(
        f"select digest, min(pseudonym) from {ledger.relation(RECORD)} where subject = {literal(subject)} group by 1"
    )
    return Record(subject, key, {row[0]: row[1] for row in rows})


def create_ledger(connection: Writer, ledger: Store) -> None:
    """The record comes last, since the macros take its presence to mean that the key is there."""
    existing = ledger.tables(connection)
    if not existing:
        ledger.engine.create_schema(connection, ledger.schema)
    # The warehouse makes the key, so that it is in no statement. One statement, so that two runs cannot make two.
    secret = " || ".join([erasing_for(ledger.engine.dialect.name).random] * 2)
    definitions = {KEY: f"as select {FORMAT} as format_version, {secret} as secret"}
    definitions |= {table: f"({columns})" for table, columns in _COLUMNS.items()}
    for table, definition in definitions.items():
        if table not in existing:
            connection.execute(f"create table if not exists {ledger.relation(table)} {definition}")


def suppress(connection: Writer, ledger: Store, record: Record, entries: Sequence[Entry], erasure_id: str) -> None:
    """Add the ids in one statement, so that a kill leaves all or none."""
    if record.stand_in_key:
        raise InputError(ledger.relation(KEY), "holds no key", "drop that table, and run this again")
    taken, rows = set(record.pseudonyms.values()), {}
    for entry in entries:
        pseudonym = record.pseudonym_of(entry.texts[0]) or _new_pseudonym(entry.texts[0], taken)
        taken.add(pseudonym)
        for digest in (record.digest(text, entry.spelling) for text in entry.texts):
            rows[digest] = ", ".join(map(literal, (record.subject, digest, pseudonym, erasure_id)))
    if rows:
        values = ", ".join(f"({FORMAT}, {row})" for row in rows.values())
        connection.execute(f"insert into {ledger.relation(RECORD)} values {values}")


def _new_pseudonym(text: str, taken: set[str]) -> str:
    """It must survive what staging does to an id: a change of letter case, or a cast to an integer or a UUID."""
    if re.fullmatch(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", text, re.IGNORECASE):
        return f"00000000-0000-0000-0000-{secrets.randbelow(10**12):012}"
    while (pseudonym := f"-{10**9 + secrets.randbelow(10**9)}") in taken:
        pass
    return pseudonym
