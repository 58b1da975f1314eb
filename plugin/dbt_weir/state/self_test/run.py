"""Runs self-tests, and refuses an operation that fails its own on an engine that was not run for real."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from enum import Enum

from msgspec import Struct

from dbt_weir.errors import InputError
from dbt_weir.state.self_test.probes import PROBES, Probe, WrongResultError
from dbt_weir.state.self_test.scratch import CommandSession, Scratch, scratch_space
from dbt_weir.state.store import Store
from dbt_weir.warehouses.connection import QueryError
from dbt_weir.warehouses.engine import Operation, TestedOn

_LONGEST_TEXT = 400
_KIND_OF_STATEMENT = re.compile(r"(?:create|drop|alter) (?:temporary )?\w+|\w+")


class Status(Enum):
    WORKS = "works"
    # It changes the rows rightly, but cannot do all of its job.
    PARTLY = "partly"
    FAILS = "fails"
    UNSUPPORTED = "unsupported"


class Outcome(Struct, frozen=True):
    operation: Operation
    status: Status
    cause: str | None = None
    # The statement that the warehouse refused.
    statement: str | None = None
    # If that was for lack of a privilege, the kind of statement that the role may not run, such as CREATE SCHEMA.
    missing_privilege: str | None = None


def self_test(session: CommandSession, home: Store, probes: Mapping[Operation, Probe]) -> Iterator[Outcome]:
    """Try each operation in turn, beside the store `home`. Raise InputError if the warehouse cannot be reached."""
    with scratch_space(session, home) as scratch:
        for operation, probe in probes.items():
            is_supported = home.engine.can(operation)
            yield _try(scratch, operation, probe) if is_supported else Outcome(operation, Status.UNSUPPORTED)


def require_self_test(session: CommandSession, home: Store, operation: Operation) -> None:
    """Call it before an operation deletes or replaces any of a user's data. It does nothing on a proved engine."""
    if home.engine.tested_on is TestedOn.REAL_SERVICE:
        return
    [outcome] = self_test(session, home, {operation: PROBES[operation]})
    if outcome.status is Status.FAILS:
        cause = f"is refused, since it failed its self-test on {home.engine.title}: {outcome.cause}"
        raise InputError(operation.value, cause, f"{fix_for(outcome)}. `weir doctor` runs the self-test again")


def fix_for(outcome: Outcome) -> str:
    if outcome.missing_privilege:
        return f"let this role run {outcome.missing_privilege} in the target's database"
    return "if no setting of the warehouse explains it, report it as a bug in dbt-weir"


def _try(scratch: Scratch, operation: Operation, probe: Probe) -> Outcome:
    try:
        try:
            limit = probe(scratch)
        except BaseException:
            refused = scratch.refused
            # The first error is the one to report. The next self-test removes whatever cannot be removed now.
            with suppress(QueryError, InputError):
                scratch.clear()
            scratch.refused = refused
            raise
        scratch.clear()
    except WrongResultError as error:
        return Outcome(operation, Status.FAILS, str(error))
    except QueryError as error:
        return _refusal(scratch, operation, error)
    return Outcome(operation, Status.PARTLY if limit else Status.WORKS, limit)


def _refusal(scratch: Scratch, operation: Operation, error: QueryError) -> Outcome:
    # A QueryError leaves out the driver's text, which may quote a row. Here every row is our own, so it can be shown.
    cause, statement = (" ".join(str(text).split()) for text in (error.__context__ or error, scratch.refused))
    kind = _KIND_OF_STATEMENT.search(statement.lower().replace("create or replace", "create"))
    privilege = kind[0].upper() if kind and re.search(scratch.engine.denied_errors, cause) else None
    return Outcome(operation, Status.FAILS, cause[:_LONGEST_TEXT], statement[:_LONGEST_TEXT] or None, privilege)
