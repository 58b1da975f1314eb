"""Keeps Python's garbage collector from scanning, again and again, the objects that last as long as the build."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")


@contextmanager
def lasting(make: Callable[[], T]) -> Iterator[T]:
    """Make a large, long-lived value. Until the block ends, it and all that is older are left out of collections."""
    # A program that runs dbt inside itself may have turned the collector off.
    if not gc.isenabled():
        yield make()
        return
    gc.disable()
    try:
        made = make()
        gc.freeze()
    finally:
        gc.enable()
    try:
        yield made
    finally:
        gc.unfreeze()
