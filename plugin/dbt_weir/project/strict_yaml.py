"""YAML values that know their line, and refuse what is not as asked."""

from collections.abc import Collection
from typing import Any, NoReturn

from msgspec import Struct

from dbt_weir.errors import InputError
from dbt_weir.project import values
from dbt_weir.project.meta import Key

_MAX_DEPTH = 20
_MAX_VALUES = 100_000


def load_yaml(text: str, path: str) -> object:
    # Imported here because it costs more than reading a small manifest does.
    from ruamel.yaml import YAML
    from ruamel.yaml.constructor import DuplicateKeyError
    from ruamel.yaml.error import MarkedYAMLError, YAMLError
    from ruamel.yaml.scanner import RoundTripScanner

    class ShallowScanner(RoundTripScanner):
        """The library's work for each token grows with the open brackets, so it takes seconds to give up by itself."""

        def fetch_more_tokens(self) -> Any:
            if self.flow_level > _MAX_DEPTH:
                raise _too_deep(path)
            return super().fetch_more_tokens()

    try:
        yaml = YAML()
        yaml.Scanner = ShallowScanner
        tree = yaml.compose(text)
        if tree is None:
            return None
        _check_extent(tree, path)
        return yaml.constructor.construct_document(tree)
    except MarkedYAMLError as error:
        place = f"{path}:{error.problem_mark.line + 1}" if error.problem_mark else path
        if isinstance(error, DuplicateKeyError):
            raise InputError(place, str(error.problem).partition(" with value")[0], "keep one of them") from None
        fix = "indent with spaces, and quote a value that starts with *, @ or {{"
        raise InputError(place, f"is not valid YAML: {error.problem}", fix) from None
    except RecursionError:
        raise _too_deep(path) from None
    # The library lets Python's own errors out, as for the date 2027-02-30.
    except (YAMLError, ValueError, TypeError, LookupError, AssertionError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(path, f"is not valid YAML: {cause}", "correct that value, or put it in quotes") from None


def _too_deep(path: str) -> InputError:
    return InputError(path, f"is nested more than {_MAX_DEPTH} levels deep", "check that it is the right file")


def _check_extent(tree: Any, path: str) -> None:
    """Measure the file with its aliases expanded: a few lines of them can stand for billions of values."""
    level, count = [tree], 0
    for _ in range(_MAX_DEPTH + 1):
        parents = [node.value for node in level if isinstance(node.value, list)]
        count += sum(map(len, parents))
        if count > _MAX_VALUES:
            raise InputError(path, f"holds more than {_MAX_VALUES:,} values", "declare more with each selector")
        level = [node for items in parents for item in items for node in (item if isinstance(item, tuple) else [item])]
    if level:
        raise _too_deep(path)


class Value(Struct, frozen=True):
    """A value in the file, which knows where it stands."""

    value: Any
    path: str
    name: str
    line: int

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}"

    def refuse(self, cause: str, fix: str) -> NoReturn:
        shown = "empty" if self.value is None else values.show(self.value)
        subject = f"`{self.name}`" if self.name else "its content"
        raise InputError(self.place, f"{subject} is {shown}, which {cause}", fix)

    def _child(self, key: object, name: str) -> "Value":
        # What a merge key brought in has no line of its own.
        line = (self.value.lc.data or {}).get(key, [self.line - 1])[0] + 1
        return Value(self.value[key], self.path, name, line)

    def entries(self) -> dict[str, "Value"]:
        if self.value is None:
            return {}
        if not isinstance(self.value, dict) or not hasattr(self.value, "lc"):
            self.refuse("is not a map", "write `key: value` lines")
        entries: dict[str, Value] = {}
        seen: set[str] = set()
        for key in self.value:
            child = self._child(key, f"{self.name}.{key}".lstrip("."))
            if values.fold(key) in seen:
                raise InputError(child.place, f"found duplicate key {values.show(key)}", "keep one of them")
            seen.add(values.fold(key))
            entries[str(key)] = child
        return entries

    def fields(self, known: Collection[str], may_be_empty: Collection[str] = ()) -> dict[str, "Value"]:
        """The entries under folded keys."""
        fields = {values.fold(key): child for key, child in self.entries().items()}
        for key, child in fields.items():
            if key not in known:
                meant = values.closest(key, known)
                fix = f"did you mean `{meant}`?" if meant else f"the keys here are {', '.join(known)}"
                raise InputError(child.place, f"unknown key `{child.name[:80]}`", fix)
            # A section's lines may all be commented out, but a setting with no value was forgotten.
            if child.value is None and key not in may_be_empty:
                raise InputError(child.place, f"`{child.name}` has no value", "give it one, or remove the line")
        return {key: child for key, child in fields.items() if child.value is not None}

    def items(self) -> list["Value"]:
        """A list's items. One value stands for a list of one."""
        if not isinstance(self.value, list) or not hasattr(self.value, "lc"):
            return [self]
        return [self._child(index, self.name) for index in range(len(self.value))]

    def words(self) -> tuple[str, ...]:
        for item in self.items():
            if not isinstance(item.value, str) or not item.value.strip():
                item.refuse("is not text", "put it in quotes, and write a selector's method as `tag:name`")
        return tuple(str(item.value).strip() for item in self.items())

    def choice(self, *choices: str, fix: str = "") -> str:
        word = values.fold(self.value) if isinstance(self.value, str) else None
        if word is None or word not in choices:
            self.refuse("is not one of its values", fix or f"write {', '.join(choices[:-1])} or {choices[-1]}")
        return word

    def read(self, key: Key) -> Any:
        try:
            return key.read(self.value)
        except ValueError as error:
            self.refuse(str(error), key.help)
