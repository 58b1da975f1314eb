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
    """Return how many workers to fork. Outside Linux it is 0, as starting one costs more than it saves."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else 1
    return min(cores, _MAX_WORKERS) if cores > 1 else 0


@contextmanager
def standing_by(manifest: Path) -> Iterator[None]:
    if spare_cores() and "sqlglot" not in sys.modules:
        # If the process cannot start, this one does the work.
        with suppress(OSError):
            _running.append(_fork(manifest))
    try:
        yield
    finally:
        dismiss()


def ask(function: Callable[..., T], *arguments: object) -> T | None:
    """Call the function in the standby process. Return None if there is no such process, or if it failed."""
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


def call(function: Callable[..., T], *arguments: object) -> T:
    """Call a function that needs the SQL parser: in the standby process if possible, and otherwise in this one."""
    answer = ask(function, *arguments)
    return function(*arguments) if answer is None else answer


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
    # The child must never go on to run the command, whether Ctrl-C or a closed pipe stops it.
    try:
        os.close(tell)
        os.close(learn)
        _warm_up(manifest)
        _serve(os.fdopen(hear, "rb"), os.fdopen(reply, "wb"))
    finally:
        os._exit(0)


def _warm_up(manifest: Path) -> None:
    """Parse a trivial query, so that the parser imports the project's dialect ahead of time."""
    from dbt_weir.project.artifacts import likely_adapter
    from dbt_weir.sql.query import analyse
    from dbt_weir.warehouses.registry import engine_for

    analyse("select 1", engine_for(likely_adapter(manifest)).dialect, ())


def _serve(questions: IO[bytes], answers: IO[bytes]) -> None:
    while True:
        function, arguments = pickle.load(questions)
        pickle.dump(function(*arguments), answers)
        answers.flush()
