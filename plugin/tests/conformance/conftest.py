"""Runs each test on every engine in targets/. A target's file is imported only when one of its tests runs."""

from importlib import import_module
from pathlib import Path

import pytest

from conformance.project import Project

# A file's name is its pytest marker. DuckDB needs no server, so its tests are merely slow.
_TARGETS = [
    pytest.param(path.stem, marks=getattr(pytest.mark, "slow" if path.stem == "duckdb" else path.stem))
    for path in sorted(Path(__file__).with_name("targets").glob("*.py"))
]


@pytest.fixture(scope="session", params=_TARGETS)
def target_class(request):
    found = import_module(f"conformance.targets.{request.param}").TARGET
    with found.serving():
        yield found


@pytest.fixture(scope="module")
def target(target_class, tmp_path_factory):
    opened = target_class(tmp_path_factory.mktemp("conformance") / "tiny")
    opened.open()
    yield opened
    opened.close()


@pytest.fixture(scope="module")
def project(target):
    return Project(target)
