import pytest

from conformance.project import Project


@pytest.fixture
def project(tmp_path):
    from conformance.targets.snowflake import Snowflake

    with Snowflake.serving():
        target = Snowflake(tmp_path / "tiny")
        target.open()
        yield Project(target)
        target.close()
