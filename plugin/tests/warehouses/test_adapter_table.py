import re

from adapter_table import PAGE, VERIFIED, current_page
from dbt_weir.warehouses.registry import ENGINES


def test_the_page_about_adapters_is_current():
    assert PAGE.read_text(encoding="utf-8") == current_page(), "run `python plugin/tests/adapter_table.py`"


def test_every_engine_is_on_the_page_and_is_compared_with_its_real_adapter():
    script = (PAGE.parents[1] / "scripts/adapters").read_text(encoding="utf-8")
    compared = " ".join(re.findall(r"^check \w+ (.*)", script, re.MULTILINE)).split()
    assert set(VERIFIED) == set(compared) == set(ENGINES)
