"""Which tests gate a model, how they are judged, and what is kept of the rows that fail them."""

import json

import pytest

from dbt_weir.state.releases.records import GateStrategy, Outcome, Verdict
from gated import BATCHED, GATE_ALL, NOT_NEGATIVE, READ, SALES, SOURCES, contents, histories, model, rejected
from workspace import Workspace

TABLE = "materialized='table'"
# Each holds the amounts 10, 20, -3 and -4.
CONFIGS = {
    "where_hides": ("where: id < 3", True),
    "where_shows": ("where: id < 4", False),
    "under_error_if": ("error_if: '> 2'", True),
    "over_error_if": ("error_if: '> 1'", False),
    "calc_under": ("fail_calc: 'sum(-amount)', error_if: '> 7', warn_if: '> 7'", True),
    "calc_over": ("fail_calc: 'sum(-amount)', error_if: '> 6'", False),
    "only_warns": ("severity: warn", True),
    "stores": ("store_failures: true", False),
    "disabled": ("enabled: false", True),
}
PEOPLE = """\
select id, amount, contact as reach, upper(contact) as loud, phone, nullif(id, 3) as missing, 'x' as label
from {{ source('raw', 'sales') }}
"""
FILES = {
    **{f"models/{name}.sql": model(TABLE) for name in (*CONFIGS, "singular", "broken", "parent", "let_through")},
    **{f"models/{name}.sql": model(TABLE) for name in ("counted", "outside")},
    "models/viewed.sql": READ,
    "models/child.sql": model(TABLE, "select * from {{ ref('parent') }}"),
    "models/cleaned.sql": model(TABLE + ", post_hook='delete from {{ this }} where amount < 0'"),
    "models/hooked_later.sql": model(TABLE + ", post_hook=after_commit('update {{ this }} set id = null')"),
    "models/sly.sql": model(TABLE + ", post_hook=\"{{ 'com' ~ 'mit' }}; begin\""),
    "models/sly_before.sql": model(TABLE + ", pre_hook=\"{{ 'com' ~ 'mit' }}\""),
    "models/errs.sql": model(TABLE, "select cast(contact as int) as id from {{ source('raw', 'sales') }}"),
    "models/errs_later.sql": model(TABLE + ", post_hook=after_commit('select nothing')"),
    "models/by_hand.sql": model(TABLE, "select id from raw.sales"),
    # Its second and third batches hold the same key.
    "models/racing.sql": model(
        BATCHED + ", concurrent_batches=true",
        "select least(id, 2) as id, sold_at from {{ source('raw', 'sales') }} where id < 4",
    ),
    "models/limit_of.sql": model("materialized='ephemeral'", "select 0 as least"),
    "models/people.sql": model(TABLE, PEOPLE),
    "models/opaque.py": (
        "def model(dbt, session):\n    dbt.config(materialized='table')\n    return dbt.source('raw', 'sales')\n"
    ),
    "models/schema.yml": SOURCES
    + "models:\n"
    + "".join(f"  - {{name: {n}, data_tests: [not_negative: {{config: {{{c}}}}}]}}\n" for n, (c, _) in CONFIGS.items())
    + "".join(
        f"  - {{name: {name}, data_tests: [not_negative]}}\n"
        for name in ("viewed", "cleaned", "sly", "sly_before", "let_through", "outside", "opaque")
    )
    + """\
  - {name: hooked_later, columns: [{name: id, data_tests: [not_null]}]}
  - {name: racing, columns: [{name: id, data_tests: [unique]}]}
  - {name: people, columns: [{name: missing, data_tests: [not_null]}, {name: reach, data_tests: [unique]}]}
""",
    "macros/mine.sql": NOT_NEGATIVE,
    "tests/below_limit.sql": "select id from {{ ref('singular') }}, {{ ref('limit_of') }} where amount < least",
    "tests/cannot_run.sql": (
        "select * from {{ ref('broken') }} join {{ source('raw', 'sales') }} using (id) where cast(contact as int) = 1"
    ),
    "tests/same_rows.sql": "select id from {{ ref('parent') }} except select id from {{ ref('child') }}",
    "tests/counts_its_runs.sql": "select 1 from (from {{ ref('counted') }} limit 1) where nextval('raw.runs') < 0",
}
SETUP = """
insert into raw.sales values (3, -3, '2026-01-03', 'marker@example.com'), (4, -4, '2026-01-03', 'marker@example.com');
alter table raw.sales add column phone varchar default '555-marker';
create sequence raw.runs;
"""
NAMES = [path.removeprefix("models/").partition(".")[0] for path in FILES if path.startswith("models/")]


@pytest.fixture(scope="module")
def space(tmp_path_factory):
    policy = GATE_ALL.replace("]}", "], exclude: outside}")
    return Workspace.tiny(tmp_path_factory.mktemp("tests") / "tiny", FILES, policy, SALES + SETUP)


@pytest.fixture(scope="module")
def run(space):
    override = {"WEIR_OVERRIDE": "let_through:gate/not_negative_let_through_:agreed with finance"}
    return space.dbt("build", "--event-time-start", "2026-01-01", "--event-time-end", "2026-01-05", env=override)


@pytest.fixture(scope="module")
def last(space, run):
    return {name: history[-1] for name, history in histories(space, NAMES).items() if history}


@pytest.fixture(scope="module")
def visible(space, run):
    return contents(space, "1").keys()


@pytest.mark.parametrize("name", CONFIGS)
def test_a_tests_config_decides_as_it_does_in_dbt(run, visible, name):
    published = CONFIGS[name][1]
    assert (name in visible) is published
    assert run.statuses[name] == ("success" if published else "error")


def blocking(release):
    return [(test.name, test.verdict, test.failures) for test in release.tests if test.blocks]


def test_dbt_still_reports_a_warning(run, last):
    assert run.statuses["not_negative_under_error_if_"] == run.statuses["not_negative_only_warns_"] == "warn"
    assert blocking(last["calc_over"]) == [("not_negative_calc_over_", Verdict.FAIL, 7)]
    assert "> 6" in run.messages["calc_over"]


def test_a_view_and_a_singular_test_are_gated(last, visible):
    assert {"viewed", "singular"}.isdisjoint(visible)
    assert blocking(last["singular"]) == [("below_limit", Verdict.FAIL, 2)]


def test_a_test_that_cannot_run_proves_nothing(run, last, visible):
    assert "broken" not in visible
    assert blocking(last["broken"]) == [("cannot_run", Verdict.ERROR, None)]
    assert "Conversion Error" in run.messages["broken"]
    assert "marker" not in run.messages["broken"]


def test_a_test_that_needs_a_later_model_gates_both(run, last):
    assert [test.verdict for test in last["parent"].tests] == [Verdict.PASS]
    assert [test.verdict for test in last["child"].tests] == [Verdict.PASS]
    assert last["child"].upstream == {"model.tiny.parent": last["parent"].id}


def test_a_test_is_paid_for_once(space, run):
    assert run.statuses["counts_its_runs"] == "pass"
    assert space.query("select nextval('raw.runs')") == [(2,)]


def test_a_test_runs_again_if_a_hook_may_have_changed_the_table(run, visible):
    assert (run.statuses["hooked_later"], "hooked_later" in visible) == ("error", False)


def test_the_tests_see_what_a_hook_in_the_transaction_did(run):
    assert run.statuses["cleaned"] == "success"


def test_a_commit_that_could_not_be_foreseen_waits_for_the_tests(last, visible):
    assert (last["sly"].outcome, last["sly"].strategy, "sly" in visible) == (
        Outcome.REJECTED,
        GateStrategy.TRANSACTION,
        False,
    )


def test_a_pre_hooks_commit_does_not_open_the_gate(last, visible):
    assert (last["sly_before"].outcome, "sly_before" in visible) == (Outcome.REJECTED, False)


def test_an_error_is_recorded_by_what_readers_have(run, last, visible):
    assert run.statuses["errs"] == run.statuses["errs_later"] == "error"
    assert (last["errs"].outcome, "errs" in visible) == (Outcome.FAILED, False)
    assert (last["errs_later"].outcome, "errs_later" in visible) == (Outcome.PUBLISHED, True)


def test_a_model_that_a_check_stopped_is_recorded_as_refused(last):
    assert last["by_hand"].outcome is Outcome.REFUSED
    assert "lineage/hardcoded-relation" in last["by_hand"].note


def test_each_batch_is_tested_with_the_rows_of_those_before_it(space, run):
    assert run.statuses["racing"] == "partial success"
    assert space.query("select id from racing order by id") == [(1,), (2,)]


def test_an_override_lets_rows_through_and_is_recorded(run, last, visible):
    assert "let_through" in visible
    [test] = last["let_through"].tests
    assert (test.verdict, "agreed with finance" in test.note) == (Verdict.NOT_GATING, True)
    assert any("WEIR_OVERRIDE" in line and "let_through" in line for line in run.summary.splitlines())


def test_an_excluded_model_is_left_to_dbt(run, last):
    assert (run.statuses["outside"], run.statuses["not_negative_outside_"]) == ("success", "fail")
    assert "outside" not in last


def test_rejected_rows_are_masked_by_lineage(space, last):
    hidden = dict.fromkeys(("reach", "loud", "phone", "label"), "[masked]")
    assert rejected(space, last["people"]) == [
        {"id": "3", "amount": "-3", **hidden, "missing": None},
        {"unique_field": "[masked]", "n_records": "2"},
    ]


def test_a_column_with_no_lineage_is_masked(space, last):
    assert {value for row in rejected(space, last["opaque"]) for value in row.values()} == {"[masked]"}


def test_no_personal_value_reaches_the_store(space, run):
    assert "marker" not in str(
        space.query("from main_weir.rejected_rows") + space.query("from main_weir.release_history")
    )


def test_the_gates_hooks_are_not_left_in_the_manifest(space, run):
    nodes = json.loads((space.root / "target" / "manifest.json").read_text())["nodes"]
    assert nodes["model.tiny.counted"]["config"]["post-hook"] == []
    assert "def model" in nodes["model.tiny.opaque"]["compiled_code"]
