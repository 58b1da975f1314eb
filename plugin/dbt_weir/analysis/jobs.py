"""A job is one query to analyse, with everything that its result depends on. A pool runs jobs on several cores."""

import gc
import signal
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import msgspec
from msgspec import Struct

from dbt_weir.analysis.standby import spare_cores
from dbt_weir.project.model import Node
from dbt_weir.sql.dialect import Dialect
from dbt_weir.sql.shapes import Query, Table

FindHardcoded = Callable[[tuple[str, ...]], Table | None]
# Runs encoded jobs. Yields each one's encoded Query, or None if the caller must run that job itself.
RunInPool = Callable[[Sequence[bytes]], Iterator[bytes | None]]

_CHUNK = 8


class Job(Struct, frozen=True, array_like=True):
    sql: str
    tables: tuple[Table, ...]
    this: str
    header: str


def run(job: Job, dialect: Dialect, find_hardcoded: FindHardcoded) -> tuple[Query, bool]:
    """Return the result, and whether it can be cached. It cannot if it looked up a table outside the job."""
    from dbt_weir.sql.query import analyse

    looked_up = []

    def watched(name: tuple[str, ...]) -> Table | None:
        looked_up.append(name)
        return find_hardcoded(name)

    # The command turns the garbage collector off, but syntax trees have cycles. Collect only this job's objects.
    sweeps = not gc.isenabled()
    if sweeps:
        gc.freeze()
    query = analyse(job.sql, dialect, job.tables, this=job.this, header=job.header, find_source=watched)
    if sweeps:
        gc.collect(0)
    return query, not looked_up


@contextmanager
def pool(dialect: Dialect) -> Iterator[RunInPool]:
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    # Import the parser before forking, so that the workers inherit it.
    run(Job("select 1", (), "", ""), dialect, lambda name: None)
    workers = ProcessPoolExecutor(
        spare_cores(), multiprocessing.get_context("fork"), signal.signal, (signal.SIGINT, signal.SIG_IGN)
    )
    try:
        yield lambda jobs: workers.map(partial(work, dialect), jobs, chunksize=_CHUNK)
    finally:
        workers.shutdown(cancel_futures=True)


def work(dialect: Dialect, job: bytes) -> bytes | None:
    """Run an encoded job in a worker process. Return None if it fails or cannot be cached."""
    try:
        query, self_contained = run(msgspec.msgpack.decode(job, type=Job), dialect, lambda name: None)
    except Exception:
        # The caller runs the job again, gets the same error, and reports it on the model.
        return None
    return msgspec.msgpack.encode(query) if self_contained else None


def job_for(node: Node, sql: str, inputs: Iterable[Table]) -> Job:
    return Job(sql, tuple(inputs), node.id, "\n".join(filter(None, (node.hooks.sql_header, *node.hooks.pre))))
