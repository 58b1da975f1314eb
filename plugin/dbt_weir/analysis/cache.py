"""Caches of results, in files beside the manifest.

An entry's key is a hash of everything that its result depends on, so a stale entry is never found. A file's checksum
also covers weir's own code, so a file that is damaged, or that another version wrote, is ignored.
"""

import stat
from contextlib import suppress
from functools import cache
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path

import msgspec

from dbt_weir.analysis import jobs, standby
from dbt_weir.analysis.jobs import FindHardcoded, Job
from dbt_weir.files import replace_file
from dbt_weir.sql.dialect import Dialect
from dbt_weir.sql.shapes import Query

FILE_NAME = jobs.CACHE_FILE

_DIGEST = 16
# The code that works out what is cached.
_CODE = ("sql/**/*.py", "warehouses/**/*.py", "analysis/*.py", "checks/personal/*.*", "checks/personal_names.py")
_encode = msgspec.msgpack.Encoder().encode
_decode_query = msgspec.msgpack.Decoder(Query).decode
_decode_file = msgspec.msgpack.Decoder(dict[bytes, msgspec.Raw]).decode


class CacheFile:
    """Encoded results by key. With no path, they are kept only in memory."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._stored = _read(path) if path else {}
        self._used: dict[bytes, msgspec.Raw] = {}

    def get(self, key: bytes) -> msgspec.Raw | None:
        if key in self._stored:
            self._used[key] = self._stored[key]
        return self._used.get(key)

    def put(self, key: bytes, result: bytes) -> None:
        self._used[key] = msgspec.Raw(result)

    def save(self, prune: bool) -> None:
        """Write the file if anything is new. With `prune`, drop the entries that this run did not use."""
        if self._path is None or self._used.keys() <= self._stored.keys():
            return
        self._stored = dict(self._used) if prune else self._stored | self._used
        body = _encode(self._stored)
        # The cache only saves time, so a folder that cannot be written to is not an error.
        with suppress(OSError):
            if self._path.parent.stat().st_mode & stat.S_IWUSR:
                replace_file(self._path, _checksum(body) + body)


class NotCachedError(Exception):
    def __init__(self, job: bytes) -> None:
        self.job = job


class QueryCache:
    def __init__(self, dialect: Dialect, folder: Path | None) -> None:
        self.dialect = dialect
        self._file = CacheFile(folder / FILE_NAME if folder else None)
        self._decoded: dict[bytes, Query] = {}

    def find(self, job: Job) -> Query:
        """Return the job's cached result, or raise NotCachedError."""
        encoded = _encode(job)
        key = self._key(encoded)
        if key not in self._decoded:
            if (found := self._file.get(key)) is None:
                raise NotCachedError(encoded)
            self._decoded[key] = _decode_query(found)
        return self._decoded[key]

    def analyse(self, job: Job, find_hardcoded: FindHardcoded) -> Query:
        try:
            return self.find(job)
        except NotCachedError as missing:
            encoded = missing.job
        if not (result := standby.ask(jobs.work, self.dialect, encoded)):
            query, self_contained = jobs.run(job, self.dialect, find_hardcoded)
            if not self_contained:
                return query
            result = _encode(query)
        self.add(encoded, result)
        return self.find(job)

    def add(self, job: bytes, result: bytes) -> None:
        self._file.put(self._key(job), result)

    def save(self, prune: bool) -> None:
        self._file.save(prune)

    def _key(self, job: bytes) -> bytes:
        return key_of(self.dialect.name.encode(), job)


def key_of(*parts: bytes | memoryview) -> bytes:
    digest = sha256()
    for part in parts:
        digest.update(part)
    return digest.digest()[:_DIGEST]


def _read(path: Path) -> dict[bytes, msgspec.Raw]:
    try:
        data = path.read_bytes()
    except OSError:
        return {}
    body = memoryview(data)[_DIGEST:]
    return _decode_file(body) if data[:_DIGEST] == _checksum(body) else {}


def _checksum(body: bytes | memoryview) -> bytes:
    return key_of(_code_digest(), body)


@cache
def _code_digest() -> bytes:
    package, sqlglot = Path(__file__).parent.parent, find_spec("sqlglot")
    files = [file for pattern in _CODE for file in sorted(package.glob(pattern))]
    if sqlglot and sqlglot.origin:
        files += Path(sqlglot.origin).parent.glob("_version.py")
    return key_of(*(file.read_bytes() for file in files))
