"""The last bound on the work of following one query, for a shape of SQL that no other limit foresees."""

import time

from dbt_weir.sql.parse import UnreadableError

MAX_SECONDS = 10


class Deadline:
    """It counts this thread's own processor time, so a busy machine or more dbt threads change no finding."""

    def __init__(self) -> None:
        self._not_before = time.monotonic() + MAX_SECONDS
        self._end = time.thread_time() + MAX_SECONDS

    def check(self) -> None:
        # The wall clock is much cheaper to read, and is never behind.
        if time.monotonic() >= self._not_before and time.thread_time() >= self._end:
            raise UnreadableError(f"its SQL takes more than the limit of {MAX_SECONDS} processor seconds to follow")
