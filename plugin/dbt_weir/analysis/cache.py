"""Analysed queries, kept by content in one file beside the manifest.

An entry's key covers all that its result depends on, so a stale entry is never found. The file's checksum covers the
code that wrote it, so a damaged file, or one from another version, is as good as none.
"""

import stat
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from hashlib import blake2b
from importlib.util import find_spec
from pathlib import Path

import msgspec

from dbt_weir.sql.dialect import Dialect
from dbt_weir.sql.shapes import Query, Table

FILE_NAME = "weir-cache.bin"

_DIGEST = 16
_encode = msgspec.msgpack.Encoder().encode
_decode_query = msgspec.msgpack.Decoder(Query).decode
_decode_file = msgspec.msgpack.Decoder(dict[bytes, msgspec.Raw]).decode

FindSource = Callable[[tuple[str, ...]], Table | None]


class QueryCache:
    def __init__(self, folder: Path | None) -> None:
        self._path = folder / FILE_NAME if folder else None
        self._stored = _read(self._path) if self._path else {}
        self._used: dict[bytes, Query] = {}

    def analyse(
        self, sql: str, dialect: Dialect, tables: Sequence[Table], this: str, header: str, find_source: FindSource
    ) -> Query:
        key = blake2b(_encode((sql, dialect.name, tables, this, header)), digest_size=_DIGEST).digest()
        if key not in self._used and key in self._stored:
            self._used[key] = _decode_query(self._stored[key])
        if key in self._used:
            return self._used[key]

        # A run that finds every query here never imports the parser.
        from dbt_weir.sql.query import analyse

        looked_up = []

        def watched(name: tuple[str, ...]) -> Table | None:
            looked_up.append(name)
            return find_source(name)

        query = analyse(sql, dialect, tables, this=this, header=header, find_source=watched)
        # What a query finds outside its parents is not in the key.
        if not looked_up:
            self._used[key] = query
        return query

    def save(self, prune: bool) -> None:
        """Write the file if anything is new. With `prune`, entries that this run did not use go."""
        if self._path is None or self._used.keys() <= self._stored.keys():
            return
        fresh = {key: self._stored.get(key) or query for key, query in self._used.items()}
        body = _encode(fresh if prune else {**self._stored, **fresh})
        # A cache only saves time, so a folder that cannot take one is no error.
        with suppress(OSError):
            if self._path.parent.stat().st_mode & stat.S_IWUSR:
                _replace(self._path, _checksum(body) + body)


def _read(path: Path) -> dict[bytes, msgspec.Raw]:
    try:
        data = path.read_bytes()
    except OSError:
        return {}
    body = memoryview(data)[_DIGEST:]
    return _decode_file(body) if data[:_DIGEST] == _checksum(body) else {}


def _replace(path: Path, data: bytes) -> None:
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".weir-") as folder:
        draft = Path(folder, path.name)
        draft.write_bytes(data)
        draft.replace(path)


def _checksum(body: bytes | memoryview) -> bytes:
    return blake2b(body, digest_size=_DIGEST, key=_code_digest()).digest()


@cache
def _code_digest() -> bytes:
    package = Path(__file__).parent.parent
    sqlglot = find_spec("sqlglot")
    files = [*sorted(package.glob("sql/*.py")), *sorted(package.glob("warehouses/*.py")), Path(__file__)]
    if sqlglot and sqlglot.origin:
        files += Path(sqlglot.origin).parent.glob("_version.py")
    return blake2b(b"".join(file.read_bytes() for file in files), digest_size=_DIGEST).digest()
