"""A time limit on the analysis of one query, for SQL that none of the other limits stops."""

import time

from dbt_weir.sql.parse import UnreadableError

MAX_SECONDS = 10


class Deadline:
    """Counts only this thread's processor time, so that a busy machine or more dbt threads change no finding."""

    def __init__(self) -> None:
        self._not_before = time.monotonic() + MAX_SECONDS
        self._end = time.thread_time() + MAX_SECONDS

    def check(self) -> None:
        # The wall clock is much cheaper to read, and processor time never runs ahead of it.
        if time.monotonic() >= self._not_before and time.thread_time() >= self._end:
            raise UnreadableError(f"its SQL takes more than the limit of {MAX_SECONDS} processor seconds to follow")
