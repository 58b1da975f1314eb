"""Times whole commands. Machines vary from minute to minute, so commands are compared only within one run."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

_SAMPLE_SECONDS = 0.02
_QUIET = {"DO_NOT_TRACK": "1", "DBT_COLIBRI_NO_VERSION_CHECK": "1"}


@dataclass(frozen=True)
class Command:
    words: Sequence[str | Path]
    folder: Path
    before: Callable[[], object] = lambda: None
    # An audit that finds something has still done its work.
    exits: tuple[int, ...] = (0,)


def median_seconds(commands: Mapping[str, Command], rounds: int) -> dict[str, float]:
    """The commands take turns, so that a slow minute falls on all of them."""
    seconds: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            command.before()
            start = time.perf_counter()
            _run(command, lambda process: process.wait())
            seconds[name].append(time.perf_counter() - start)
    return {name: statistics.median(taken) for name, taken in seconds.items()}


def peak_megabytes(command: Command) -> float:
    """The most that the command and its workers held at once, with a shared page counted once."""
    peak = 0

    def watch(process: "subprocess.Popen[bytes]") -> None:
        nonlocal peak
        parent = psutil.Process(process.pid)
        while process.poll() is None:
            try:
                usage = [each.memory_full_info() for each in (parent, *parent.children(recursive=True))]
            except psutil.Error:
                continue
            peak = max(peak, sum(getattr(each, "pss", each.rss) for each in usage))
            time.sleep(_SAMPLE_SECONDS)

    command.before()
    _run(command, watch)
    return peak / 1e6


def _run(command: Command, wait: Callable[["subprocess.Popen[bytes]"], object]) -> None:
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(command.words, cwd=command.folder, env=os.environ | _QUIET, stdout=log, stderr=log)
        wait(process)
        if process.returncode not in command.exits:
            log.seek(0)
            sys.exit(f"{command.words[0]} exited {process.returncode}:\n{log.read().decode()[-2000:]}")
