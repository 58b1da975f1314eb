"""The YAML of weir.yml, with the line of each value and with limits on its size and nesting."""

import re
from typing import Any, ClassVar

import yaml

from dbt_weir.errors import InputError
from dbt_weir.project.values import fold
from dbt_weir.project.yaml_loader import LOADER

_MAX_DEPTH = 20
_MAX_VALUES = 100_000
_TAG = "tag:yaml.org,2002:"
_SCALARS = {
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(?:[0-9][0-9_]*|0x[0-9a-fA-F_]+|0o[0-7_]+|0b[01_]+)",
    "float": r"[-+]?(?:\.[0-9]+|[0-9][0-9_]*\.?[0-9_]*)(?:[eE][-+]?[0-9]+)?|[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)",
}


class _Loader(LOADER):  # type: ignore[misc, valid-type]
    """Reads scalars as YAML 1.2 does, where `off`, `no` and `1:30` are text and `010` is ten."""

    yaml_implicit_resolvers: ClassVar[dict[str | None, Any]] = {
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith(("null", "merge", "timestamp"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    } | {None: [(_TAG + name, re.compile(f"(?:{pattern})$")) for name, pattern in _SCALARS.items()]}

    def construct_integer(self, node: yaml.ScalarNode) -> int:
        digits = node.value.replace("_", "")
        return int(digits, 10 if digits.lstrip("+-").isdigit() else 0)


_Loader.add_constructor(_TAG + "int", _Loader.construct_integer)


class Document:
    def __init__(self, text: str, path: str) -> None:
        self._path = path
        try:
            self._check_depth(text)
            self._tree = yaml.compose(text, _Loader)
            self._check_tree()
            self.content = _Loader("").construct_document(self._tree) if self._tree else None
        except yaml.MarkedYAMLError as error:
            place = f"{path}:{error.problem_mark.line + 1}" if error.problem_mark else path
            fix = "indent with spaces, and quote a value that starts with *, @ or {{"
            raise InputError(place, f"is not valid YAML: {error.problem}", fix) from None
        # The library lets Python's own errors out, as for the date 2027-02-30.
        except (yaml.YAMLError, ValueError, TypeError, LookupError, AttributeError) as error:
            cause = str(error).partition("\n")[0]
            raise InputError(path, f"is not valid YAML: {cause}", "correct that value, or put it in quotes") from None

    def place(self, *keys: str | int) -> str:
        """Return the file and line of the value under these keys and list indexes."""
        node, line = self._tree, 0
        for key in keys:
            if isinstance(node, yaml.SequenceNode) and isinstance(key, int):
                node = node.value[key]
                line = node.start_mark.line
            elif isinstance(node, yaml.MappingNode):
                entries = {fold(name.value): (name.start_mark.line, value) for name, value in node.value}
                line, node = entries.get(fold(key), (line, node))
        return f"{self._path}:{line + 1}"

    def _check_depth(self, text: str) -> None:
        """Count levels before the tree is built, since libyaml builds it by a recursion that has no limit."""
        depth = 0
        for event in yaml.parse(text, _Loader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > _MAX_DEPTH + 1:
                raise self._too_deep()

    def _check_tree(self) -> None:
        """Measure the file with its aliases expanded: a few lines of them can stand for billions of values."""
        level, count = [self._tree], 0
        for _ in range(_MAX_DEPTH + 1):
            maps = [node.value for node in level if isinstance(node, yaml.MappingNode)]
            lists = [node.value for node in level if isinstance(node, yaml.SequenceNode)]
            count += sum(map(len, maps + lists))
            if count > _MAX_VALUES:
                raise InputError(
                    self._path, f"holds more than {_MAX_VALUES:,} values", "declare more with each selector"
                )
            for pairs in maps:
                self._check_unique([key for key, _ in pairs if isinstance(key, yaml.ScalarNode)])
            level = [node for items in (*lists, *(pair for pairs in maps for pair in pairs)) for node in items]
        if level:
            raise self._too_deep()

    def _check_unique(self, keys: list[yaml.ScalarNode]) -> None:
        first: dict[str, yaml.ScalarNode] = {}
        for key in keys:
            if first.setdefault(key.value, key) is not key:
                place = f"{self._path}:{key.start_mark.line + 1}"
                raise InputError(place, f"found duplicate key `{key.value[:80]}`", "keep one of them")

    def _too_deep(self) -> InputError:
        return InputError(
            self._path, f"is nested more than {_MAX_DEPTH} levels deep", "check that it is the right file"
        )
