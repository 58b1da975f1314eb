import pytest

from cluster import own_schema


@pytest.fixture(scope="module")
def trino():
    with own_schema() as connection:
        yield connection
