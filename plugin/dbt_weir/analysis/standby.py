"""A second process that imports the SQL parser while this one reads the manifest.

With a warm cache an audit parses only a few queries, and importing the parser takes longer than they do.
"""

import os
import pickle
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple, TypeVar

T = TypeVar("T")

_MAX_WORKERS = 8


class _Process(NamedTuple):
    pid: int
    questions: IO[bytes]
    answers: IO[bytes]


_running: list[_Process] = []


def spare_cores() -> int:
    """How many workers to fork. Elsewhere than on Linux a worker starts afresh, which costs more than it saves."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else 1
    return min(cores, _MAX_WORKERS) if cores > 1 else 0


@contextmanager
def standing_by(manifest: Path) -> Iterator[None]:
    if spare_cores() and "sqlglot" not in sys.modules:
        # With no room for another process, this one does the work.
        with suppress(OSError):
            _running.append(_fork(manifest))
    try:
        yield
    finally:
        dismiss()


def ask(function: Callable[..., T], *arguments: object) -> T | None:
    """The function's result in the other process. None if there is none or it failed: the caller then does the work."""
    if "sqlglot" in sys.modules:
        dismiss()
    for process in _running:
        try:
            pickle.dump((function, arguments), process.questions)
            process.questions.flush()
            answer: T = pickle.load(process.answers)
        except (OSError, EOFError, pickle.UnpicklingError):
            dismiss()
        else:
            return answer
    return None


def dismiss() -> None:
    while _running:
        process = _running.pop()
        with suppress(OSError), process.questions, process.answers:
            os.kill(process.pid, signal.SIGKILL)
            os.waitpid(process.pid, 0)


def _fork(manifest: Path) -> _Process:
    (hear, tell), (learn, reply) = os.pipe(), os.pipe()
    if pid := os.fork():
        os.close(hear)
        os.close(reply)
        return _Process(pid, os.fdopen(tell, "wb"), os.fdopen(learn, "rb"))
    # Whatever ends the copy, from Ctrl-C to the end of the questions, it must not go on to run the command.
    try:
        os.close(tell)
        os.close(learn)
        _warm_up(manifest)
        _serve(os.fdopen(hear, "rb"), os.fdopen(reply, "wb"))
    finally:
        os._exit(0)


def _warm_up(manifest: Path) -> None:
    """The parser imports a dialect when it first meets it."""
    from dbt_weir.project.artifacts import likely_adapter
    from dbt_weir.sql.query import analyse
    from dbt_weir.warehouses.registry import engine_for

    analyse("select 1", engine_for(likely_adapter(manifest)).dialect, ())


def _serve(questions: IO[bytes], answers: IO[bytes]) -> None:
    while True:
        function, arguments = pickle.load(questions)
        pickle.dump(function(*arguments), answers)
        answers.flush()
