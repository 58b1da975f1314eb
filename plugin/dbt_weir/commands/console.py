"""Standard output, standard error and the `--output` file."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from dbt_weir.errors import InputError
from dbt_weir.files import replace_file
from dbt_weir.reports.terminal import Paint, coloured, plain, safe

EXIT_CODES = {"approved": 0, "blocked": 1, "not-verified": 3}

# A run shorter than this shows no progress, which would only flicker.
_QUIET_SECONDS = 0.5
_REDRAW_SECONDS = 0.1


def painter(output: Path | None) -> Paint:
    wanted = output is None and sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    return coloured if wanted and os.environ.get("TERM") != "dumb" else plain


def emit(report: str | bytes, output: Path | None) -> None:
    data = report if isinstance(report, bytes) else f"{report}\n".encode()
    try:
        if output is None:
            _to_stdout(data)
        elif output.exists() and not output.is_file():
            # A pipe or a device must be written to, not replaced.
            output.write_bytes(data)
        else:
            replace_file(output.resolve(), data)
    except OSError as error:
        cause = f"cannot be written: {error.strerror}"
        raise InputError(output or "standard output", cause, "write to a folder that exists and has room") from error


def _to_stdout(data: bytes) -> None:
    try:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
    except OSError as error:
        # Python flushes again as it exits, and would print this error then.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        # A reader that has seen enough, such as `head`, changes no decision.
        if not isinstance(error, BrokenPipeError):
            raise


def complain(message: str, level: str = "error") -> None:
    print("\n".join(map(safe, f"{level}: {message}".split("\n"))), file=sys.stderr)


@contextmanager
def progress() -> Iterator[Callable[[int, int], None] | None]:
    """A counter on a terminal's standard error, which is gone when the work is done."""
    if not sys.stderr.isatty():
        yield None
        return
    due = time.monotonic() + _QUIET_SECONDS
    shown = ""

    def show(done: int, total: int) -> None:
        nonlocal due, shown
        if time.monotonic() >= due:
            due = time.monotonic() + _REDRAW_SECONDS
            shown = f"Analysing {done:,} of {total:,}"
            print(f"\r{shown}", end="", file=sys.stderr, flush=True)

    try:
        yield show
    finally:
        if shown:
            print(f"\r{' ' * len(shown)}\r", end="", file=sys.stderr, flush=True)
