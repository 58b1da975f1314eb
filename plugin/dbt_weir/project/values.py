"""One declared value, as people type it. Each reader raises ValueError, whose text follows the value."""

import difflib
import re
import reprlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from datetime import date, datetime, timedelta

from dbt_weir.project.durations import parse_duration
from dbt_weir.project.model import Compatibility, Erasure, ExtraColumns, SignalScan
from dbt_weir.project.money import Money, Price, parse_budget, parse_price
from dbt_weir.project.policy import Waiver

PERSONAL = "personal"
_YES = frozenset({"true", "yes", "y", "on", "1"})
_NO = frozenset({"false", "no", "n", "off", "0"})
_NOT_PERSONAL = _NO | {"none", "n/a", "na", "public", "non_pii", "not_pii", "no_pii"}
# No spelling here can be read with its day and month swapped.
_DATE_FORMATS = ("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d-%b-%Y")
WAIVER_KEYS = ("rule", "reason", "owner", "until")


def show(value: object) -> str:
    """A value for a message: short, and on one line."""
    if isinstance(value, Mapping | list):
        return "a map" if isinstance(value, Mapping) else "a list"
    return reprlib.repr(str(value))


def fold(key: object) -> str:
    """One spelling for `Scan-Budget`, `scan budget` and `scan_budget`."""
    return str(key).strip().lower().replace("-", "_").replace(" ", "_")


def closest(word: str, known: Collection[str], cutoff: float = 0.6) -> str | None:
    return next(iter(difflib.get_close_matches(word[:200], known, 1, cutoff)), None)


def misspelt(keys: Collection[str], known: Collection[str], cutoff: float) -> Iterator[tuple[str, str]]:
    """Each key that is nearly a known one which is missing, with that one. Any other key is the user's own."""
    guesses = ((key, closest(key, known, cutoff)) for key in keys if key not in known)
    return ((key, meant) for key, meant in guesses if meant and meant not in keys)


def unquote(name: str) -> str:
    return name[1:-1] if name[:1] in '"`' and len(name) > 2 and name[0] == name[-1] else name


def without_quotes(text: str) -> str:
    """A dotted name, or SQL, in lower case and with no quotes around any of its parts."""
    return text.replace('"', "").replace("`", "").lower()


def last_part(relation: str) -> str:
    """`orders` for `"shop"."main"."orders"`."""
    return relation.rpartition(".")[2].strip('"`')


def scalar(value: object) -> str:
    """The text of a word, number or date. Empty for anything else."""
    return str(value).strip() if isinstance(value, str | int | float | date) else ""


def strings(value: object) -> tuple[str, ...]:
    """dbt takes one string wherever it takes a list of them."""
    if not value:
        return ()
    items = value if isinstance(value, list | tuple) else (value,)
    return tuple(item for item in items if isinstance(item, str) and item.strip())


def _word(value: object) -> str:
    return fold(scalar(value))


def boolean(value: object) -> bool:
    word = _word(value)
    if word not in _YES and word not in _NO:
        raise ValueError("is neither true nor false")
    return word in _YES


def reason(value: object) -> str:
    if not isinstance(value, str) or not value.strip() or fold(value) in _YES | _NO:
        raise ValueError("is not a reason")
    return " ".join(value.split())


def budget(value: object) -> int | Money:
    return parse_budget(scalar(value))


def price(value: object) -> Price:
    return parse_price(scalar(value))


def runs_per_day(value: object) -> float:
    text = scalar(value)
    if not re.fullmatch(r"[0-9]{0,5}\.?[0-9]{1,17}", text) or not 0 < float(text) <= 86_400:
        raise ValueError("is not a number of runs above 0 and up to 86400")
    return float(text)


def share(value: object) -> float:
    text = scalar(value)
    with suppress(ValueError):
        number = float(text[:-1]) / 100 if text.endswith("%") else float(text)
        if 0 <= number <= 1:
            return number
    raise ValueError("is not a share from 0 to 1")


def policy_version(value: object) -> int:
    if scalar(value) not in ("1", "1.0"):
        raise ValueError("is not a version that this release reads")
    return 1


def region(value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError("is not the name of a region")
    return value.strip()


def retention(value: object) -> str | None:
    """Other tools use this key, so nothing is refused."""
    return None if not value or _word(value) in _NO | {"none"} else scalar(value) or show(value)


def release_count(value: object) -> int:
    if not re.fullmatch(r"[0-9]{1,4}", scalar(value)):
        raise ValueError("is not a whole number from 0 to 9999")
    return int(scalar(value))


def column_names(value: object) -> tuple[str, ...]:
    items = value.split(",") if isinstance(value, str) else value
    if not isinstance(items, list) or len(strings(items)) != len(items):
        raise ValueError("is not a list of columns")
    return tuple(unquote(item.strip()) for item in items)


def extra_columns(value: object) -> ExtraColumns:
    try:
        return ExtraColumns(_word(value))
    except ValueError:
        raise ValueError("is not allow, warn or fail") from None


def compatibility(value: object) -> Compatibility:
    try:
        return Compatibility(_word(value))
    except ValueError:
        raise ValueError("is not backward, forward or full") from None


def erasure(value: object) -> Erasure:
    try:
        return Erasure(_word(value).replace("ize", "ise"))
    except ValueError:
        raise ValueError("is not delete, pseudonymise or shred") from None


def subject(value: object) -> str:
    word = _word(value)
    if not isinstance(value, str) or not re.fullmatch(r"\w{1,64}", word) or word in _YES | _NO:
        raise ValueError("is not the name of a kind of person")
    return word


def table_name(value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError("is not the name of a source or model")
    return value.strip()


def duration(value: object) -> timedelta:
    return parse_duration(scalar(value))


def signal_scan(value: object) -> SignalScan:
    try:
        return SignalScan("none" if _word(value) in _NO else _word(value))
    except ValueError:
        raise ValueError("is not none, window or table") from None


def retirement(value: object) -> str | None:
    word = _word(value)
    if not word:
        raise ValueError("is neither true, false nor a reason")
    if word in _NO:
        return None
    return "retired" if word in _YES else " ".join(scalar(value).split())


def pii_class(value: object) -> str | None:
    """The class of personal data, or None for a value that says no."""
    if isinstance(value, list) and len(strings(value)) == len(value):
        return ", ".join(filter(None, map(pii_class, value))) or None
    word = _word(value)
    if not word:
        raise ValueError("is neither true, false nor a class")
    if word in _NOT_PERSONAL:
        return None
    return PERSONAL if word in _YES or word == "pii" else str(value).strip().lower()


def allowed_classes(value: object) -> tuple[str, ...]:
    items = value.split(",") if isinstance(value, str) else value
    if not isinstance(items, list) or len(strings(items)) != len(items):
        raise ValueError("is not a list of classes")
    return tuple(map(fold, items))


def owner(value: object) -> str | None:
    """A name, a handle, a map that holds one, or a list of these. Other tools use this key, so nothing is refused."""
    names = []
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, Mapping):
            candidates = [*(item.get(key) for key in ("name", "team", "email")), *item.values()]
            names += [name for candidate in candidates for name in strings(candidate)][:1]
        else:
            names += strings(item)
    return ", ".join(name.strip() for name in names) or None


def day(value: object) -> date:
    if isinstance(value, date):
        return date(value.year, value.month, value.day)
    text = re.sub(r"[T ]\d\d:\d\d.*", "", scalar(value)).replace(",", "")
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", text)
    for spelling in _DATE_FORMATS:
        with suppress(ValueError):
            return datetime.strptime(text, spelling).date()
    if re.fullmatch(r"\d\d?[./-]\d\d?[./-]\d+", text):
        raise ValueError("is ambiguous, since day and month may be in either order")
    raise ValueError("is not a date")


def waiver(value: object) -> Waiver:
    if not isinstance(value, Mapping):
        raise ValueError("is not a map of rule, reason, owner and until")
    fields = {fold(key): field for key, field in value.items()}
    # A misspelt `column` would waive too much.
    for key, meant in misspelt(fields, (*WAIVER_KEYS, "column"), 0.8):
        raise ValueError(f"has the key {show(key)}, which looks like `{meant}`")
    fields["owner"] = owner(fields.get("owner"))
    if missing := [key for key in WAIVER_KEYS if fields.get(key) in (None, "")]:
        raise ValueError(f"has no {' and no '.join(missing)}")
    for key in ("rule", "reason", "column"):
        if key in fields and not (isinstance(fields[key], str) and fields[key].strip()):
            raise ValueError(f"has a {key} that is not text")
    try:
        until = day(fields["until"])
    except ValueError as error:
        raise ValueError(f"ends on {show(fields['until'])}, which {error}") from None
    column = unquote(fields.get("column", "").strip()) or None
    return Waiver(fields["rule"].strip().lower(), " ".join(fields["reason"].split()), fields["owner"], until, column)
