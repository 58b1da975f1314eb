"""The lines that `weir status` prints about a model's signals."""

from collections.abc import Iterator
from datetime import time, timedelta

from dbt_weir.features.signals.result import Judgement, Signals, SignalState
from dbt_weir.project.durations import format_duration
from dbt_weir.project.sizes import format_size
from dbt_weir.reports.terminal import Paint, count, safe, some, table


def signal_lines(signals: Signals) -> list[str]:
    if signals.released_at is None and signals.tests_run is None:
        return []
    by_outcome: dict[str, list[str]] = {}
    for one in signals.judgements:
        by_outcome.setdefault(_verdict(one), []).append(one.signal.value)
    verdicts = [safe(f"  = {', '.join(names)}: {said}") for said, names in by_outcome.items()]
    return [*table(list(_measures(signals)), "  "), *verdicts]


def _verdict(judgement: Judgement) -> str:
    if judgement.state is SignalState.NOT_JUDGED:
        return f"not judged, {judgement.message}"
    if judgement.state is SignalState.ALERT:
        return "alert"
    return f"as usual, but {judgement.message}" if judgement.message else "as usual"


def _measures(signals: Signals) -> Iterator[tuple[str, str]]:
    parts = []
    if signals.rows is not None:
        parts.append(count(signals.rows, "row") + ("" if signals.rows_added is None else f" ({signals.rows_added:+,})"))
    if signals.tests_run is not None:
        tests = f"{signals.tests_passed} of {count(signals.tests_run, 'test')} passed"
        parts.append(tests if signals.tests_run else "no test ran")
    parts += [] if signals.seconds is None else [f"{signals.seconds:,.1f} s"]
    parts += [] if signals.bytes is None else [format_size(signals.bytes)]
    yield "run", ", ".join(parts) or "not measured"
    missing = f"not measured: {signals.note}"
    if signals.null_rates is None:
        yield "data", missing
        return
    yield "fresh", _freshness(signals) or (missing if signals.note else "no row has a time")
    worst_first = sorted(signals.null_rates.items(), key=lambda item: -item[1])
    rates = some([f"{name} {f'{rate:.1%}' if rate >= 0.001 else '<0.1%'}" for name, rate in worst_first]) or "none"
    yield "nulls", rates + (f" in the rows since {signals.measured_since}" if signals.measured_since else "")


def _freshness(signals: Signals) -> str:
    if signals.newest is None or signals.age_seconds is None:
        return ""
    moment = f"{signals.newest:%Y-%m-%d}" if signals.newest.time() == time.min else f"{signals.newest:%Y-%m-%d %H:%M}"
    age = format_duration(timedelta(seconds=round(abs(signals.age_seconds))))
    return f"newest {signals.time_column} is {moment}, {age} {'ago' if signals.age_seconds >= 0 else 'from now'}"


def alert_lines(name: str, signals: Signals, paint: Paint) -> list[str]:
    owner = f"owner: {signals.owner}" if signals.owner else "no owner: set `owner` in its meta"
    return [
        f"{paint('alert', 'fail')} {safe(f'{name} ({owner}): {alert.signal.value}: {alert.message}')}"
        for alert in signals.alerts
    ]
