"""A cache of analysed queries, in one file beside the manifest.

An entry's key is a hash of everything that its result depends on, so a stale entry is never found. The file's checksum
also covers weir's own code, so a file that is damaged, or that another version wrote, is ignored.
"""

import stat
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from hashlib import blake2b
from importlib.util import find_spec
from pathlib import Path

import msgspec

from dbt_weir.analysis import jobs, standby
from dbt_weir.analysis.jobs import FindHardcoded, Job, RunInPool
from dbt_weir.files import replace_file
from dbt_weir.sql.dialect import Dialect
from dbt_weir.sql.shapes import Query

FILE_NAME = "weir-cache.bin"

_DIGEST = 16
_encode = msgspec.msgpack.Encoder().encode
_decode_query = msgspec.msgpack.Decoder(Query).decode
_decode_file = msgspec.msgpack.Decoder(dict[bytes, msgspec.Raw]).decode


class QueryCache:
    def __init__(self, dialect: Dialect, folder: Path | None) -> None:
        self._dialect = dialect
        self._path = folder / FILE_NAME if folder else None
        self._stored = _read(self._path) if self._path else {}
        self._used: dict[bytes, Query] = {}

    def analyse(self, job: Job, find_hardcoded: FindHardcoded) -> Query:
        encoded = _encode(job)
        key = self._key(encoded)
        if key not in self._used and (found := self._stored.get(key) or standby.ask(jobs.work, self._dialect, encoded)):
            self._used[key] = _decode_query(found)
        if key in self._used:
            return self._used[key]
        query, self_contained = jobs.run(job, self._dialect, find_hardcoded)
        if self_contained:
            self._used[key] = query
        return query

    def missing(self, wanted: Iterable[Job]) -> list[bytes]:
        """Return the jobs that have no cached result, encoded."""
        encoded = {self._key(job): job for job in map(_encode, wanted)}
        return [job for key, job in encoded.items() if key not in self._used and key not in self._stored]

    def fill(self, encoded: Sequence[bytes], run_in_pool: RunInPool) -> None:
        for job, result in zip(encoded, run_in_pool(encoded), strict=True):
            if result:
                self._used[self._key(job)] = _decode_query(result)

    def _key(self, job: bytes) -> bytes:
        return blake2b(job, digest_size=_DIGEST, key=self._dialect.name.encode()).digest()

    def save(self, prune: bool) -> None:
        """Write the file if anything is new. With `prune`, drop the entries that this run did not use."""
        if self._path is None or self._used.keys() <= self._stored.keys():
            return
        fresh = {key: self._stored.get(key) or query for key, query in self._used.items()}
        body = _encode(fresh if prune else {**self._stored, **fresh})
        # The cache only saves time, so a folder that cannot be written to is not an error.
        with suppress(OSError):
            if self._path.parent.stat().st_mode & stat.S_IWUSR:
                replace_file(self._path, _checksum(body) + body)


def _read(path: Path) -> dict[bytes, msgspec.Raw]:
    try:
        data = path.read_bytes()
    except OSError:
        return {}
    body = memoryview(data)[_DIGEST:]
    return _decode_file(body) if data[:_DIGEST] == _checksum(body) else {}


def _checksum(body: bytes | memoryview) -> bytes:
    return blake2b(body, digest_size=_DIGEST, key=_code_digest()).digest()


@cache
def _code_digest() -> bytes:
    package = Path(__file__).parent.parent
    sqlglot = find_spec("sqlglot")
    files = [
        *sorted(package.glob("sql/**/*.py")),
        *sorted(package.glob("warehouses/**/*.py")),
        *sorted(package.glob("analysis/**/*.py")),
    ]
    if sqlglot and sqlglot.origin:
        files += Path(sqlglot.origin).parent.glob("_version.py")
    return blake2b(b"".join(file.read_bytes() for file in files), digest_size=_DIGEST).digest()
