"""Five years of synthetic deliveries for the reference warehouse, with the same rows on each engine."""

from collections.abc import Iterator
from datetime import date, timedelta

DAYS = 1826
# The window of this day's run spans two months, which is the more expensive case for tables partitioned by month.
LAST_DAY = date(2026, 3, 10)
FIRST_DAY = LAST_DAY - timedelta(days=DAYS - 1)
PER_DAY = {"brokers": 1, "customers": 55, "policies": 93, "premiums": 5477, "claims": 274, "quote_events": 300}
_BROKERS = 200
_PARTITIONED = ("premiums", "claims", "quote_events")


def _text(value: str) -> str:
    return f"cast({value} as varchar)"


def _draw(salt: int, limit: object) -> str:
    """Squaring modulo a prime leaves no pattern for a compressor to find, and both engines agree on it."""
    mixed = f"((id * 48271 + {salt * 1_000_003}) % 2147483647)"
    return f"({mixed} * {mixed} % 2147483647 % ({limit}))"


def _earlier(table: str, salt: int) -> str:
    return _text(_draw(salt, f"(day_number + 1) * {PER_DAY[table]}"))


def _days_before(days: object) -> str:
    return _text(f"cast(sent_on - interval '1' day * ({days}) as date)")


def _two_digits(value: str) -> str:
    return f"lpad({_text(value)}, 2, '0')"


def _entry(kind: str, prefix: str) -> dict[str, str]:
    return {
        f"{kind}_id": f"'{prefix}' || {_text('id')}",
        "policy_id": f"'POL' || {_earlier('policies', 1)}",
        # One in ten is up to five days late.
        "booked_on": _days_before(f"case when id % 10 = 0 then least(day_number, {_draw(2, 6)}) else 0 end"),
        # One in 10,000 is quarantined.
        "amount": f"case when id % 10000 = 0 then '-' else '' end || {_text('1 + ' + _draw(3, 2000))}"
        f" || '.' || {_two_digits(_draw(4, 100))}",
    }


_COLUMNS = {
    "brokers": {
        "broker_id": f"lpad({_text(f'id % {_BROKERS}')}, 4, '0')",
        "broker_name": f"'Example Brokerage ' || {_text(f'id % {_BROKERS}')}",
        "region": "'north'",
    },
    "customers": {
        "customer_id": f"'C' || {_text('id')}",
        "full_name": f"'Synthetic Customer ' || {_text(_draw(1, 100_000))}",
        "email": f"'customer' || {_text(_draw(2, 100_000))} || '@example.com'",
        "born_on": _days_before(f"7000 + {_draw(3, 20_000)}"),
        "country": "'GB'",
    },
    "policies": {
        "policy_id": f"'POL' || {_text('id')}",
        "customer_id": f"'C' || {_earlier('customers', 1)}",
        "broker_id": f"lpad({_text(_draw(2, _BROKERS))}, 4, '0')",
        "product": f"case {_draw(3, 3)} when 0 then 'home' when 1 then 'motor' else 'travel' end",
        "effective_on": _days_before(0),
        "expires_on": _days_before(-364),
    },
    "premiums": _entry("premium", "PR"),
    "claims": _entry("claim", "CL"),
    # Three events to a quote.
    "quote_events": {
        "event_id": f"'E' || {_text('id')}",
        "event_name": "case id % 3 when 0 then 'quote_started' when 1 then 'price_shown' else 'policy_bought' end",
        "event_version": "case id % 3 when 1 then '2' else '1' end",
        "visitor_id": f"'V' || {_text('id - id % 3')}",
        "quote_id": f"'Q' || {_text('id - id % 3')}",
        "experiment": "'monthly_price'",
        "variant": "case when id % 6 < 3 then 'control' else 'monthly' end",
        "premium": _text("100 + " + _draw(1, 400)),
        "occurred_at": f"{_text('sent_on')} || ' 12:0' || {_text('id % 3')} || ':00'",
        "kafka_partition": "'0'",
        "kafka_offset": _text("id"),
    },
}
_TIME = " || ':' || ".join(_two_digits(_draw(salt, limit)) for salt, limit in ((7, 24), (8, 60), (9, 60)))
_STAMPS = {
    "updated_at": f"{_text('sent_on')} || ' ' || {_TIME}",
    "loaded_at": "cast(sent_on as timestamp) + interval '26' hour",
}


def history(engine: str, schema: str, days: int = DAYS) -> Iterator[str]:
    """Statements that make the source tables, with every day but the last. The large ones go back `days` days."""
    yield f"create schema if not exists {schema}"
    for table in _COLUMNS:
        columns = ", ".join([*(f"{name} varchar" for name in (*_COLUMNS[table], "updated_at")), "loaded_at timestamp"])
        partitioned = engine == "trino" and table in _PARTITIONED
        layout = "with (partitioning = array['month(loaded_at)'])" if partitioned else ""
        first = DAYS - days if table in _PARTITIONED else 0
        yield f"create table {schema}.{table} ({columns}) {layout}"
        yield f"insert into {schema}.{table} {_rows(engine, table, first, DAYS - 1)}"


def last_day(engine: str, schema: str) -> Iterator[str]:
    for table in _COLUMNS:
        yield f"insert into {schema}.{table} {_rows(engine, table, DAYS - 1, DAYS)}"


def _rows(engine: str, table: str, start: int, end: int) -> str:
    size = PER_DAY[table]
    numbers = {
        "duckdb": f"select id from range({start * size}, {end * size}) as numbers(id)",
        "trino": f"select sequential_number as id from table(sequence({start * size}, {end * size - 1}))",
    }[engine]
    return f"""
        with numbered as (select id, cast((id - id % {size}) / {size} as bigint) as day_number from ({numbers})),
        dated as (select *, cast(date '{FIRST_DAY}' + interval '1' day * day_number as date) as sent_on from numbered)
        select {", ".join({**_COLUMNS[table], **_STAMPS}.values())} from dated
    """
