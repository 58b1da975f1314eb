"""The docs say of each engine what its facts say, and its facts claim no test that does not exist."""

from pathlib import Path

from conformance.engine_table import HEADINGS, PAGE, current_page
from dbt_weir.warehouses import engine
from dbt_weir.warehouses.registry import ENGINES, engine_for


def test_the_table_of_engines_is_current():
    assert set(HEADINGS) == set(engine.Operation)
    assert PAGE.read_text(encoding="utf-8") == current_page(), "run `python plugin/tests/conformance/engine_table.py`"


def test_no_hosted_engine_claims_to_have_been_run_for_real():
    """A subclass inherits its parent's claim, and would then skip its self-tests."""
    real = {name for name in ENGINES if engine_for(name).tested_on is engine.TestedOn.REAL_SERVICE}

    assert real <= {"duckdb", "postgres", "spark", "trino"}


def test_the_engines_that_claim_a_test_are_those_that_have_a_target():
    targets = {path.stem for path in Path(__file__).with_name("targets").glob("*.py")}

    assert {name for name in ENGINES if engine_for(name).tested_on is not engine.TestedOn.NOTHING} == targets
