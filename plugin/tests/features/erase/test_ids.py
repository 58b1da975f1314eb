import io
from types import SimpleNamespace

import duckdb
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dbt_weir.errors import InputError
from dbt_weir.features.erase import ids
from dbt_weir.state.erasures.matcher import IdMatcher
from dbt_weir.state.erasures.suppression_list import Spelling, SuppressionList, erasure_store
from dbt_weir.warehouses.engine import Operation
from dbt_weir.warehouses.registry import engine_that_can


def read(data):
    return [one.text for one in ids.listed_ids(ids.read_id_file(io.BytesIO(data)), "customer", {"cust_no"})]


@pytest.mark.parametrize(
    "data",
    [
        b"007\nC2\n",
        b"007\rC2",
        b"\xef\xbb\xbfcustomer_id\r\n007\r\n\r\n C2 \r\n",
        b'ID\n"007"\nC2,\n,\n',
        b"id,Customer ID,reason\n1,007,asked\n2,C2,\n,,\n",
        b'sep=;\nRequests of March\n\nnote;CUST_NO\n"a;b";007\n;C2\n',
        b"Requests of March, April and May\nnote;customer_id\nasked, twice;007\n;C2\n",
        b"customer_id;Amount, EUR;Date, UTC\n007;1,5;x\nC2;2;y\n",
        b"Name (last, first)\tcust_no\nx\t007\ny\tC2\n",
        b"day|customer_id\n1|007\n2|C2\n",
        b"cust_no\tday\n007\t1\ncust_no\tday\nC2\t2\n",
    ],
)
def test_a_file_is_read_as_people_save_it(data):
    assert read(data) == ["007", "C2"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "no id"),
        (b"customer_id\n", "no id"),
        (b"secret1,secret2\n", "line 1"),
        (b"1\n2\nsecret1\tsecret2\n3\n", "line 3"),
        (b"id;name\n1;secret\n", "customer_id"),
        (b"customer_id,cust_no\nsecret1,secret2\n", "line 1"),
        (b"secret1\ncustomer_id\nsecret2\n", "line 1"),
        (b"name,customer_id\nsecret,\n", "line 2"),
        (b'"secret1\nsecret2\n', "CSV"),
        ("secret".encode("utf-16"), "UTF-8"),
        pytest.param(b"s" * (ids.MOST_BYTES + 1), "5 MB", id="large"),
    ],
)
def test_an_ambiguous_file_is_refused_and_not_quoted(data, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        read(data)
    assert "secret" not in str(refusal.value)


def test_with_no_header_a_bar_is_part_of_the_id():
    assert read(b"auth0|1\nauth0|2\n") == ["auth0|1", "auth0|2"]


def test_too_many_ids_and_an_empty_one_are_refused():
    ids.check_count(ids.typed_ids(["1"] * ids.MOST_IDS))
    with pytest.raises(InputError, match="5,000"):
        ids.check_count(ids.typed_ids(["1"] * (ids.MOST_IDS + 1)))
    with pytest.raises(InputError, match="--id number 2"):
        ids.typed_ids(["1", " "])


@pytest.mark.parametrize("adapter", ["athena", "databricks"])
def test_an_adapter_that_cannot_erase_says_so(adapter):
    with pytest.raises(InputError, match=f"(?i){adapter}"):
        engine_that_can(Operation.ERASE, adapter)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.text("0017.aZ'\\%-İΣßé名", min_size=1, max_size=5), st.sampled_from(Spelling))
def test_python_and_the_warehouse_hash_an_id_alike(text, spelling):
    erased = SuppressionList("customer", None, {})
    store = erasure_store(SimpleNamespace(type="duckdb", database="memory", schema="main"))
    matcher = IdMatcher(store=store, subject="customer", temporary_key=erased.temporary_key)
    [(digest,)] = duckdb.execute(f"select {matcher.digest('$1', spelling)}", [text]).fetchall()
    assert digest == erased.digest(text, spelling)


def test_a_stored_digest_keeps_its_meaning():
    from hashlib import sha256

    erased = SuppressionList("customer", "key", {})
    assert erased.digest("007.0", Spelling.ANY) == sha256(b"key/customer/any/7").hexdigest()[:32]
    assert erased.digest("C07", Spelling.EXACT) == sha256(b"key/customer/exact/C07").hexdigest()[:32]
