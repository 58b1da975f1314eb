"""Reads what users write in weir.yml and in `meta` into typed structs.

A key is one annotated field of a struct, from which its validation, its JSON Schema and its documentation come:

    stall_after: Annotated[timedelta | None, Reader(...), "What the key means."] = None

A field that holds a struct, a map, a list of structs or a choice needs no reader. This module brings the many ways to
spell a key or a value to one, and msgspec then checks the required keys and the types, and builds the struct.
"""

from collections.abc import Callable, Mapping
from enum import Enum
from functools import cache
from typing import Annotated, Any, Literal, get_args, get_origin

import msgspec
from msgspec import Struct

from dbt_weir.project import values

Schema = dict[str, Any]

TEXT: Schema = {"type": "string"}
TEXTS: Schema = {"type": ["string", "array"], "items": TEXT}


class Reader(Struct, frozen=True, eq=False):
    """How one kind of value is read. `read` raises ValueError, whose text completes "X is VALUE, which ..."."""

    read: Callable[[Any], Any]
    help: str = ""
    schema: Schema = {}
    # Whether it holds other keys, whose lines may all be commented out.
    is_section: bool = False


class Key(Struct, frozen=True):
    """One key that a user may write, as its field declares it."""

    reader: Reader
    about: str = ""
    required: bool = False
    may_be_empty: bool = False
    # The members of any enum in the annotation, for the table that the field belongs to.
    marks: frozenset[Enum] = frozenset()


class SettingError(Exception):
    """A key or a value in weir.yml that cannot be used. The first `{}` in the cause stands for its dotted name."""

    def __init__(self, cause: str, fix: str, *path: str | int) -> None:
        super().__init__(cause)
        self.cause, self.fix, self.path = cause, fix, path


@cache
def keys_of(shape: type[Struct]) -> Mapping[str, Key]:
    """Return the keys that a struct declares, which are its annotated fields."""
    keys = {}
    for field in msgspec.structs.fields(shape):
        if get_origin(field.type) is Annotated:
            notes, reader = get_args(field.type)[1:], reader_for(field.type)
            about = next((note for note in notes if isinstance(note, str)), "")
            marks = frozenset(note for note in notes if isinstance(note, Enum))
            keys[field.name] = Key(
                reader, about, field.required, reader.is_section and field.default is not None, marks
            )
    return keys


def reader_for(annotation: Any) -> Reader:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return next((note for note in arguments if isinstance(note, Reader)), None) or reader_for(arguments[0])
    if origin is Literal:
        return choice({word: word for word in arguments})
    if origin is Mapping:
        return named(reader_for(arguments[1]))
    if origin is tuple:
        return one_or_many(reader_for(arguments[0]))
    if type(None) in arguments:
        return reader_for(arguments[0])
    if issubclass(annotation, Enum):
        return choice({member.value: member for member in annotation})
    return section(keys_of(annotation), lambda fields: msgspec.convert(fields, annotation))


def choice(meanings: Mapping[str, Any], synonyms: Mapping[str, Any] | None = None) -> Reader:
    *others, last = meanings
    listed = f"{', '.join(others)} or {last}"
    known = {values.fold(word): meaning for word, meaning in {**meanings, **(synonyms or {})}.items()}

    def read(value: object) -> Any:
        if (word := values.fold(values.scalar(value))) not in known:
            raise ValueError(f"is not {listed}")
        return known[word]

    return Reader(read, f"write {listed}", {"enum": [*meanings, *(synonyms or ())]})


def one_or_many(item: Reader) -> Reader:
    """A list, for which a single item may stand."""

    def read(value: object) -> tuple[Any, ...]:
        if not isinstance(value, list):
            return (item.read(value),)
        return tuple(read_at(each, item, index) for index, each in enumerate(value))

    schema = {**item.schema, "type": [item.schema["type"], "array"], "items": item.schema}
    return Reader(read, item.help, schema, item.is_section)


def named(entry: Reader) -> Reader:
    """A map whose keys are names that the user chooses."""

    def read(value: object) -> dict[str, Any]:
        return {name: read_at(each, entry, name) for name, each in _entries(value).items()}

    return Reader(read, "write `key: value` lines", {"type": "object", "additionalProperties": entry.schema}, True)


def section(keys: Mapping[str, Key], build: Callable[[dict[str, Any]], Any] = dict) -> Reader:
    """A map that may have only these keys, in any letter case."""

    def read(value: object) -> Any:
        fields = {}
        for written, each in _entries(value).items():
            name = values.fold(written)
            if name not in keys:
                fix = values.did_you_mean(name, keys, f"the keys here are {', '.join(keys)}")
                raise SettingError("unknown key `{}`", fix, written)
            if each is not None:
                fields[name] = read_at(each, keys[name].reader, written)
            elif not keys[name].may_be_empty:
                raise SettingError("`{}` has no value", "give it one, or remove the line", written)
        try:
            return build(fields)
        except msgspec.ValidationError as error:
            raise ValueError(str(error).replace("Object missing required field", "has no").replace("`", "")) from None

    required = [name for name, key in keys.items() if key.required]
    schema: Schema = {"type": "object", "additionalProperties": False, **({"required": required} if required else {})}
    schema["properties"] = {name: _described(key) for name, key in keys.items()}
    return Reader(read, f"write `key: value` lines for {', '.join(required or keys)}", schema, True)


def read_at(value: object, reader: Reader, *path: str | int) -> Any:
    """Read the value that lies under these keys, and add them to the path of any error."""
    try:
        return reader.read(value)
    except SettingError as error:
        raise SettingError(error.cause, error.fix, *path, *error.path) from None
    except ValueError as error:
        shown = "empty" if value is None else values.show(value)
        raise SettingError(f"`{{}}` is {shown}, which {error}", reader.help, *path) from None


def _entries(value: object) -> dict[str, Any]:
    if value is None:
        return {}
    if not isinstance(value, dict):
        raise ValueError("is not a map")
    seen = set()
    for key in value:
        if values.fold(key) in seen:
            raise SettingError("found duplicate key `{}`", "keep one of them", str(key))
        seen.add(values.fold(key))
    return {str(key): each for key, each in value.items()}


def _described(key: Key) -> Schema:
    schema, example = key.reader.schema, "" if key.reader.is_section else key.reader.help
    if key.may_be_empty:
        schema = {**schema, "type": [*values.strings(schema["type"]), "null"]}
    return {"description": key.about + (example and f" {example[0].upper()}{example[1:]}."), **schema}


def read_leniently(given: Mapping[Any, Any], shape: type[Struct], cutoff: float) -> tuple[dict[str, Any], list[str]]:
    """Read a struct's fields from a map in `meta`, which may also hold the user's own keys.

    Return the fields that could be read, and a description of each misspelt key and unreadable value.
    """
    keys, said = keys_of(shape), {values.fold(key): value for key, value in given.items()}
    fields = {}
    mistakes = [
        f"has the key `{key}`, which looks like `{meant}`" for key, meant in values.misspelt(said, keys, cutoff)
    ]
    for name in (name for name in keys if said.get(name) not in (None, "")):
        try:
            fields[name] = keys[name].reader.read(said[name])
        except ValueError as error:
            mistakes.append(f"sets `{name}` to {values.show(said[name])}, which {error}")
    return fields, mistakes
