from datetime import datetime, timedelta

import pytest

from dbt_weir.errors import InputError
from dbt_weir.features.replay.deliveries import Disorder, copy_source, deliver, delivery_times
from replaying import ORDERS, plain_scratch

LATENESS = timedelta(days=2)


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    with plain_scratch(tmp_path_factory.mktemp("deliveries")) as scratch:
        scratch.session.execute(ORDERS)
        yield scratch


def copy_of(scratch, arrival="loaded_at", rows="raw.orders", **disorder):
    return copy_source(scratch, "raw.orders", rows, arrival, Disorder(lateness=LATENESS, **disorder))


def delays(scratch, **disorder):
    deliver(scratch, copy_of(scratch, **disorder), "shown", datetime.max)
    sql = "select order_id, s.loaded_at - o.loaded_at from shown s join raw.orders o using (order_id) order by all"
    return scratch.session.query(sql)


def test_deliveries_grow_to_the_whole_and_never_part_one_moment(scratch):
    source = copy_of(scratch)
    assert [deliver(scratch, source, "shown", until) for until in delivery_times(scratch, [source], 3)] == [25, 55, 90]
    assert list(scratch.columns("shown")) == list(scratch.columns("raw.orders"))
    assert len(delivery_times(scratch, [source], 100)) == 9


def test_a_row_with_no_arrival_time_comes_first(scratch):
    source = copy_of(scratch, "case when order_id <> 89 then loaded_at end")
    assert deliver(scratch, source, "shown", datetime(2000, 1, 1)) == 1


def test_a_shuffle_delays_each_row_within_the_lateness_as_the_seed_says(scratch):
    shuffled = delays(scratch, shuffle=True, seed=1)
    assert [order_id for order_id, _ in shuffled] == list(range(90))
    assert all(timedelta(0) <= delay <= LATENESS for _, delay in shuffled)
    assert len({delay for _, delay in shuffled}) > 80
    assert shuffled == delays(scratch, shuffle=True, seed=1) != delays(scratch, shuffle=True, seed=2)


def test_duplicates_come_later_and_the_originals_stay(scratch):
    rows = delays(scratch, duplicates=True, arrival="cast(loaded_at as timestamp)")
    assert [order_id for order_id, delay in rows if not delay] == list(range(90))
    again = [delay for _, delay in rows if delay]
    assert 10 < len(again) < 40
    assert max(again) <= LATENESS


def test_a_lateness_of_under_a_second_still_repeats_rows(scratch):
    disorder = Disorder(duplicates=True, lateness=timedelta(milliseconds=500))
    assert scratch.count(copy_source(scratch, "raw.orders", "raw.orders", "loaded_at", disorder).table) > 90


def test_an_arrival_that_is_computed_cannot_be_shuffled(scratch):
    with pytest.raises(InputError, match=r"--exclude source:raw\.orders"):
        copy_of(scratch, "loaded_at + interval 1 hour", shuffle=True)


def test_an_arrival_that_is_no_time_says_so(scratch):
    assert "Conversion Error" in copy_of(scratch, "order_id").untimed
