import pytest

from conformance.project import Project


@pytest.fixture(scope="module")
def target(tmp_path_factory):
    # Only `make test-bigquery` installs what this imports.
    from conformance.targets.bigquery import BigQuery

    with BigQuery.serving():
        opened = BigQuery(tmp_path_factory.mktemp("bigquery") / "tiny")
        opened.open()
        yield opened


@pytest.fixture(scope="module")
def project(target):
    return Project(target)
