"""Tests whose verdict a var or the environment can change."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from dbt_weir.project.artifacts import Manifest, RawNode

# The settings that decide whether a test's rows stop a build.
DECIDING = ("severity", "error_if", "warn_if", "fail_calc")
_IN_CONFIG = re.compile(rf"\b({'|'.join(DECIDING)})\s*=(?:(?!,\s*\w+\s*=|\}}\}}).)*?\b(?:env_)?var\s*\(", re.DOTALL)
_READS_A_VAR = re.compile(r"\b(?:env_)?var\s*\(")
# These say what is tested, not how strictly.
_SUBJECTS = ("model", "column_name", "to", "compare_model")


def movable_settings(manifest: Manifest) -> Mapping[str, tuple[str, ...]]:
    """By node, the names of such settings and arguments. dbt keeps no trace of a var in a YAML test's own config."""
    found: dict[str, list[str]] = defaultdict(list)
    for test in manifest.nodes.values():
        if test.resource_type == "test" and test.enabled and test.needs:
            for name in _movable(test):
                found[test.attached_node or test.needs[-1]].append(name)
    return {node_id: tuple(dict.fromkeys(names)) for node_id, names in found.items()}


def _movable(test: RawNode) -> Iterator[str]:
    if test.raw_code and "var" in test.raw_code:
        yield from _IN_CONFIG.findall(test.raw_code)
    for name, value in (test.unrendered_config or {}).items():
        if name in DECIDING and _READS_A_VAR.search(str(value)):
            yield name
    for name, value in ((test.test_metadata and test.test_metadata.kwargs) or {}).items():
        if name not in _SUBJECTS and _READS_A_VAR.search(str(value)):
            yield name
