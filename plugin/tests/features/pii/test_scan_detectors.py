"""All values are made up: example domains, documentation addresses, and the numbers that issuers publish for tests."""

import base64
import json
import random
import uuid
from datetime import datetime, timedelta

import pytest
from stdnum import iban, luhn

from dbt_weir.features.pii.scan.detectors import count_finds


def digits(r, length):
    return "".join(r.choices("0123456789", k=length))


def moment(r):
    return datetime(2020, 1, 1) + timedelta(seconds=r.randrange(2 * 10**8), microseconds=r.randrange(10**6))


def card(r):
    start = r.choice(["4", "51", "55", "6011"])
    start += digits(r, 15 - len(start))
    return start + luhn.calc_check_digit(start)


def account(r):
    rest = digits(r, 18)
    return f"DE{iban.calc_check_digits(f'DE00{rest}')}{rest}"


HARMLESS = {
    "id of 9 to 19 digits": lambda r: digits(r, r.randint(9, 19)),
    "id like a card": lambda r: "4" + digits(r, 15),
    "id in groups": lambda r: "-".join(digits(r, 4) for _ in range(4)),
    "part number": lambda r: f"{digits(r, 3)}-{digits(r, 3)}-{digits(r, 4)}",
    "signed amount": lambda r: f"{r.uniform(-1e10, 1e10):+.2f}",
    "signed count": lambda r: f"+{r.randrange(10**12)}",
    "fraction": lambda r: str(r.random()),
    "timestamp": lambda r: f"{moment(r).isoformat(r.choice('T '))}+01:00",
    "date": lambda r: moment(r).strftime(r.choice(["%d.%m.%Y", "%m/%d/%Y", "%Y%m%d%H%M%S"])),
    "epoch": lambda r: str(int(moment(r).timestamp() * r.choice([1, 1000, 10**6]))),
    "version": lambda r: f"{r.randint(1, 20)}.{r.randrange(30)}.{r.randrange(200)}.{r.randrange(250)}",
    "user agent": lambda r: f"Mozilla/5.0 Chrome/{r.randint(90, 130)}.0.{r.randrange(200)}.{r.randrange(99)}",
    "uuid": lambda r: str(uuid.UUID(int=r.getrandbits(128))),
    "hash": lambda r: r.randbytes(r.choice([8, 12, 16, 20, 32])).hex(),
    "token": lambda r: base64.b64encode(r.randbytes(18)).decode(),
    "hardware address": lambda r: r.randbytes(r.choice([6, 8])).hex(":"),
    "package or image": lambda r: r.choice([f"left-pad@1.{r.randrange(9)}.0", "logo@2x.png", "git@example.com:a/b"]),
}
PERSONAL = {
    "email": lambda r: f"user.{r.randrange(999)}@example.com",
    "phone": lambda r: r.choice(["+1 202 555 01{}", "+120255501{}", "(202) 555-01{}", "+44 20 7946 00{}"]).format(
        digits(r, 2)
    ),
    "iban": lambda r: r.choice([str, iban.format])(account(r)),
    "card": card,
    "ip_address": lambda r: r.choice([f"203.0.113.{r.randint(1, 254)}", f"2001:db8::{r.getrandbits(16):x}"]),
}
SETTINGS = {
    "alone": str,
    "text": lambda value: f"They wrote {value} and left.",
    "json": lambda value: json.dumps({"a": [{"b": f"line\n{value}"}]}),
}


@pytest.mark.parametrize("kind", HARMLESS)
def test_a_column_of_harmless_values_raises_no_alarm(kind):
    r = random.Random(kind)
    for setting in SETTINGS.values():
        assert count_finds("c", [setting(HARMLESS[kind](r)) for _ in range(200)], ["GB"]) == {}


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("kind", PERSONAL)
def test_each_planted_value_is_counted_as_its_own_kind(kind, setting):
    r = random.Random(kind)
    texts = [SETTINGS[setting](PERSONAL[kind](r)) for _ in range(50)] + ["nothing here"] * 50
    assert count_finds("c", texts) == {kind: 50}


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("4111 1111 1111 1111", ["card"]),
        ("3782-822463-10005", ["card"]),
        ("4111 1111 1111 1112", []),
        ("9111111111111110", []),
        ("gb82 west 1234 5698 7654 32", ["iban"]),
        ("GB83 WEST 1234 5698 7654 32", []),
        ("pay BE68 5390 0754 7034 or GB82WEST12345698765432", ["iban"]),
        ("https://example.com/?to=a%40example.org", ["email"]),
        ('{"a": "b\\u0040example.org", "cut', ["email"]),
        ("postgres://app:secret@db.example.com/x", []),
        ("+1 202 555 0143 2024", ["phone"]),
        ("127.0.0.1 255.255.255.0 fe80::1", []),
        ("ip=10.1.2.3", ["ip_address"]),
        ("http://198.51.100.7:8080/", ["ip_address"]),
        ("version 118.0.2.1", []),
    ],
)
def test_single_values(text, found):
    assert list(count_finds("c", [text])) == found


def test_a_named_card_counts_among_ids_of_its_length():
    r = random.Random(1)
    texts = [f"order {digits(r, 16)}" for _ in range(100)] + ["my card is 4111111111111111"]
    assert count_finds("note", texts) == {"card": 1}


def test_a_national_number_needs_its_country():
    assert (count_finds("c", ["020 7946 0018"]), count_finds("c", ["020 7946 0018"], ["GB"])) == ({}, {"phone": 1})
