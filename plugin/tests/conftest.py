import os
import shutil

import pytest
from filelock import FileLock

from workspace import Workspace


@pytest.fixture(scope="session", autouse=True)
def _quicker_dbt():
    """For the commands that run in this process."""
    from dbt_common.behavior_flags import BehaviorFlagRendered
    from dbt_common.tests import enable_test_caching

    # Each command parses the project anew, and most of that time goes to dbt's own macros.
    enable_test_caching()
    with pytest.MonkeyPatch.context() as patch:
        # To word a warning, dbt searches every module for each frame of the stack. Under xdist that takes seconds.
        patch.setattr(BehaviorFlagRendered, "_default_source", staticmethod(lambda: "dbt"))
        yield


@pytest.fixture(scope="session")
def built_reference(tmp_path_factory):
    """The reference warehouse after one `dbt build`, whose output is in build.log. Read it, or change a copy."""
    base = tmp_path_factory.getbasetemp()
    # Each xdist worker has a folder of its own inside the session's.
    root = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "reference"
    with FileLock(root.with_suffix(".lock")):
        if not (root / "build.log").exists():
            shutil.rmtree(root, ignore_errors=True)
            run = Workspace.reference(root).dbt("build")
            assert run.success, run.log
            (root / "build.log").write_text(run.log)
    return Workspace(root)


@pytest.fixture
def reference(built_reference, tmp_path):
    """A copy of the built reference warehouse."""
    return built_reference.copy(tmp_path / "reference")


@pytest.fixture
def tiny(tmp_path):
    """Makes a small project that has opted in, from its files."""
    return lambda *args, **kwargs: Workspace.tiny(tmp_path / "tiny", *args, **kwargs)
