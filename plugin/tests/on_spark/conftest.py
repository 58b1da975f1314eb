import pytest

from conformance.project import Project
from dbt_weir.warehouses.connection import QueryError
from dbt_weir.warehouses.errors import without_data


class _Connection:
    def __init__(self, target):
        self._target = target

    def query(self, sql):
        try:
            return self._target.query(sql)
        except Exception as error:
            raise QueryError(without_data(error.args[0].status.errorMessage)) from error

    execute = query


@pytest.fixture(scope="module")
def target(tmp_path_factory):
    from conformance.targets.spark import Spark

    opened = Spark(tmp_path_factory.mktemp("spark") / "tiny")
    opened.open()
    yield opened
    opened.close()


@pytest.fixture(scope="module")
def project(target):
    return Project(target)


@pytest.fixture(scope="module")
def connection(target):
    """What an engine's methods take. The target's own schema exists."""
    target.query(f"create schema if not exists {target.schema}")
    return _Connection(target)
