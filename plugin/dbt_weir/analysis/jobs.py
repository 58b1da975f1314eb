"""One query to analyse, with all that its result depends on, and a pool that spreads many over the cores."""

import gc
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import msgspec
from msgspec import Struct

from dbt_weir.analysis.standby import spare_cores
from dbt_weir.sql.dialect import Dialect
from dbt_weir.sql.shapes import Query, Table

FindHardcoded = Callable[[tuple[str, ...]], Table | None]
# Takes encoded jobs, and gives each one's encoded Query, or None where the caller must do the job itself.
Spread = Callable[[Sequence[bytes]], Iterator[bytes | None]]

_CHUNK = 8


class Job(Struct, frozen=True, array_like=True):
    sql: str
    tables: tuple[Table, ...]
    this: str
    header: str


def run(job: Job, dialect: Dialect, find_hardcoded: FindHardcoded) -> tuple[Query, bool]:
    """The result, and whether it rests on the job alone: what a query finds outside its parents is not in the job."""
    from dbt_weir.sql.query import analyse

    looked_up = []

    def watched(name: tuple[str, ...]) -> Table | None:
        looked_up.append(name)
        return find_hardcoded(name)

    # The command turns the collector off, but a syntax tree is full of cycles. Sweep only what this job makes.
    sweeps = not gc.isenabled()
    if sweeps:
        gc.freeze()
    query = analyse(job.sql, dialect, job.tables, this=job.this, header=job.header, find_source=watched)
    if sweeps:
        gc.collect(0)
    return query, not looked_up


@contextmanager
def pool(dialect: Dialect) -> Iterator[Spread]:
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    # The workers inherit the parser, so it is imported once.
    run(Job("select 1", (), "", ""), dialect, lambda name: None)
    workers = ProcessPoolExecutor(
        spare_cores(), multiprocessing.get_context("fork"), signal.signal, (signal.SIGINT, signal.SIG_IGN)
    )
    try:
        yield lambda jobs: workers.map(partial(work, dialect), jobs, chunksize=_CHUNK)
    finally:
        workers.shutdown(cancel_futures=True)


def work(dialect: Dialect, job: bytes) -> bytes | None:
    """A job as another process does it."""
    try:
        query, self_contained = run(msgspec.msgpack.decode(job, type=Job), dialect, lambda name: None)
    except Exception:
        # The caller meets the same error, and reports it on the model.
        return None
    return msgspec.msgpack.encode(query) if self_contained else None
