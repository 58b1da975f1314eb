import gc

import pytest

from dbt_weir.bridge.heap import lasting


def test_the_collector_runs_during_the_build_and_sees_everything_again_after_it():
    with lasting(lambda: [[]]) as made:
        assert gc.isenabled()
        assert not any(each is made for each in gc.get_objects())
    assert any(each is made for each in gc.get_objects())


def test_a_build_that_cannot_start_leaves_the_collector_on():
    with pytest.raises(ZeroDivisionError), lasting(lambda: 1 / 0):
        pass
    assert gc.isenabled()
