"""The ML macros with no plugin. dbt compiles each call once, and the SQL then runs on many tables, on each engine."""

import shutil
from collections import Counter
from random import Random

import duckdb
import pytest

from cluster import own_schema
from ml import oracles
from reference.running import ROOT, dbt

pytestmark = pytest.mark.xdist_group("ml_macros")

JOIN = "weir_point_in_time_join('spine', 'history', {'s1': 'k1', 's2': 'k2'}, 'as_of', 'happened', 'known', ['a', 'b']"
FUTURE = "test_weir_no_future_features('examples', 'as_of', ['happened', 'known'], ['v']"
SKEW = "test_weir_serving_skew('live', 'v', 'other', 'k'"
DRIFT = "test_weir_drift('live', 'v', 'other'"
FAIR = "test_weir_fairness('scored', 'score', 'region'"
CALLS = {
    "join": JOIN,
    "join_revised": f"{JOIN}, revised_at='revised', prefix='p_'",
    "join_recorded": f"{JOIN}, record_id='record'",
    "join_revised_recorded": f"{JOIN}, revised_at='revised', record_id=['record']",
    "future": FUTURE,
    "future_half": f"{FUTURE}, max_share=0.5",
    "skew": f"{SKEW}, default=0",
    "skew_eased": f"{SKEW}, tolerance='1e-1', max_value_share=0.25, max_null_share=0.25, min_rows=4",
    "skew_text": f"""{SKEW}, default="it's" """,
    "drift": DRIFT,
    "drift_of_part": f"{DRIFT}, baseline_where='k > 0', min_rows=2",
    "psi_10": f"{DRIFT}, max_psi=0",
    "psi_3": f"{DRIFT}, max_psi=0, bins=3",
    "psi_categories": f"{DRIFT}, max_psi=0, kind='Categorical'",
    "fair": FAIR,
    "fair_if_large": f"{FAIR}, min_slice_rows=2",
    "fair_tpr": f"{FAIR}, metric='true_positive_rate', label='outcome', max_gap=0.2",
    "fair_fpr": f"{FAIR}, metric='false_positive_rate', label='outcome', max_gap=0.3, min_ratio=0.5",
}
REFUSED = {
    "weir_point_in_time_join('s', 'h', 'k', 'as_of', 'at', columns='a'": "known_at takes a column's name",
    "weir_point_in_time_join('s', 'h', [], 'as_of', 'at', 'on', 'a'": "keys takes a list",
    "weir_point_in_time_join('s', 'h', 'k', 'as_of', 'at', 'on', 'a, b'": "columns takes a column's name",
    "weir_point_in_time_join('s', 'h', 'k', 'as_of', 'at', 'on', ['Known_at']": "two columns called",
    "weir_point_in_time_join('s', none, 'k', 'as_of', 'at', 'on', 'a'": "history takes a table",
    f"{JOIN}, prefix='a b'": "prefix is the start",
    f"{FUTURE}, max_share='5%'": "max_share takes a number from 0 to 1",
    f"{SKEW}, min_rows=0": "min_rows takes a whole number of 1 or more",
    f"{SKEW}, default=[0]": "default takes one value",
    "test_weir_drift('live', 'v'": "to takes a table",
    f"{DRIFT}, bins=2.5": "bins takes a whole number",
    f"{DRIFT}, max_psi=true": "max_psi takes a number",
    f"{DRIFT}, kind='text'": "kind is one of numeric, categorical",
    f"{FAIR}, metric='true_positive_rate'": "label takes a column's name",
    f"{FAIR}, min_ratio=80": "min_ratio takes a number from 0 to 1",
}
COLUMNS = {
    "spine": ["s1", "s2", "as_of"],
    "history": ["k1", "k2", "happened", "known", "revised", "record", "a", "b"],
    "examples": ["as_of", "happened", "known", "v"],
    "live": ["k", "v"],
    "other": ["k", "v"],
    "scored": ["region", "score", "outcome"],
}
NAN = float("nan")


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    """Each call's SQL, and each refusal's message."""
    folder = tmp_path_factory.mktemp("ml_macros")
    shutil.copytree(ROOT / "tests" / "generic", folder / "tests" / "generic")
    shutil.copytree(ROOT / "macros" / "weir", folder / "macros")
    shutil.copy(ROOT / "profiles.yml", folder)
    (folder / "dbt_project.yml").write_text("name: small\nprofile: insurer\n")
    calls = {**CALLS, **{f"refused_{index}": call for index, call in enumerate(REFUSED)}}
    for name, call in calls.items():
        (folder / "tests" / f"{name}.sql").write_text(f"{{% if execute %}}{{{{ {call}) }}}}{{% endif %}}")
    # The tables do not exist, so every one fails, and unlike `dbt compile` this goes on to the rest.
    results, _ = dbt(folder, "test", succeeds=False)
    return {name: results[name].node.compiled_code if name in CALLS else results[name].message for name in calls}


def literal(value):
    if isinstance(value, float):
        return f"cast('{value}' as double)".replace("nan", "NaN")
    return (
        "null" if value is None else "'{}'".format(value.replace("'", "''")) if isinstance(value, str) else str(value)
    )


def table(name, rows):
    """A first row gives types to columns that hold only NULL, and is then left out."""
    columns = COLUMNS[name]
    typed = [next((row[i] for row in rows if row[i] is not None), 0) for i in range(len(columns))]
    listed = ", ".join(f"({index}, {', '.join(map(literal, row))})" for index, row in enumerate([typed, *rows]))
    return f"{name} as (select {', '.join(columns)} from (values {listed}) as t(i, {', '.join(columns)}) where i > 0)"


class Engine:
    def __init__(self, query, compiled, seeds):
        self.query, self.compiled, self.seeds = query, compiled, range(seeds)

    def __call__(self, call, **tables):
        ctes = ", ".join(table(name, rows) for name, rows in tables.items())
        return self.query(f"with {ctes} select * from ({self.compiled[call]}) as result")


@pytest.fixture(scope="module", params=["duckdb", pytest.param("trino", marks=pytest.mark.trino)])
def run(request, compiled):
    if request.param == "trino":
        with own_schema() as trino:
            # DuckDB's adapter calls the type of text TEXT, and Trino's VARCHAR.
            yield Engine(lambda sql: trino.query(sql.replace(" as TEXT)", " as varchar)")), compiled, 1)
    else:
        with duckdb.connect(config={"threads": 1}) as connection:
            yield Engine(lambda sql: connection.execute(sql).fetchall(), compiled, 25)


@pytest.mark.parametrize("call", [name for name in CALLS if name.startswith("join")])
def test_the_join_agrees_with_brute_force(run, call):
    matched = 0
    for seed in run.seeds:
        spine, history = oracles.spine_and_history(Random(f"{call} {seed}"))
        expected = oracles.point_in_time(spine, history, revised="revised" in call, recorded="recorded" in call)
        assert Counter(run(call, spine=spine, history=history)) == expected, seed
        matched += sum(row[-1] is not None for row in expected)
    assert matched


def test_a_late_row_and_a_correction_count_only_once_known(run):
    history = [(1, 1, 1, 1, 0, 0, 10, 0), (1, 1, 2, 4, 0, 0, 20, 0), (1, 1, 2, 6, 0, 0, 21, 0)]
    rows = run("join", spine=[(1, 1, day) for day in (0, 3, 4, 6, 6)], history=history)
    assert sorted(row[2:4] for row in rows) == [(0, None), (3, 10), (4, 20), (6, 21), (6, 21)]


@pytest.mark.parametrize(("call", "bins"), [("psi_10", 10), ("psi_3", 3), ("psi_categories", None)])
def test_the_index_agrees_with_scipy(run, call, bins):
    for seed in run.seeds:
        random = Random(f"{call} {seed}")
        baseline, current = oracles.sample(random), oracles.sample(random)
        rows = run(call, live=list(enumerate(current)), other=list(enumerate(baseline)))
        assert (rows[0][0] if rows else 0) == pytest.approx(oracles.psi(baseline, current, bins), rel=1e-9), seed


@pytest.mark.parametrize(
    ("call", "limits"), [("fair", (None, 0.8, 1)), ("fair_tpr", (1, 0, 0.2)), ("fair_fpr", (0, 0.5, 0.3))]
)
def test_the_rates_agree_with_numpy(run, call, limits):
    for seed in run.seeds:
        rows = oracles.predictions(Random(f"{call} {seed}"))
        found = {row[0]: row[4] for row in run(call, scored=rows)}
        assert found == pytest.approx(oracles.unfair_slices(rows, *limits)), seed


PAST = (5, 5, 5, 1)


@pytest.mark.parametrize(
    ("call", "rows", "fails"),
    [
        pytest.param("future", [PAST, (5, None, None, None)], False, id="clean"),
        pytest.param("future", [PAST, (5, 1, 6, 1)], True, id="known later"),
        pytest.param("future", [PAST, (5, 6, 1, 1)], True, id="happened later"),
        pytest.param("future", [PAST, (5, 1, None, 1)], True, id="undated"),
        pytest.param("future", [PAST, (None, 1, 1, 1)], True, id="no as_of"),
        pytest.param("future", [(5, None, None, None)], True, id="nothing joined"),
        pytest.param("future", [], True, id="empty"),
        pytest.param("future_half", [PAST, (5, 6, 6, 1)], False, id="at its share"),
    ],
)
def test_future_features(run, call, rows, fails):
    assert bool(run(call, examples=rows)) is fails


@pytest.mark.parametrize(
    ("call", "trained", "served", "differences"),
    [
        ("skew", [1.5, None, 0.0, NAN], [1.5, None, 0.0, NAN, 9.0], []),
        ("skew", [1, 2, None, 3], [5, None, 0, 0], [("defaults", 2), ("nulls", 1), ("values", 1)]),
        ("skew", [1], [], [("too few rows match", 0)]),
        ("skew_eased", [1.0, 2.0, 3.0, 4.0], [1.05, 9.0, None, 4.0], []),
        ("skew_eased", [1.0, 2.0, 3.0], [1.2, 2.0, 3.0], [("too few rows match", 0), ("values", 1)]),
        ("skew_text", ["a", "b"], ["a", "it's"], [("defaults", 1)]),
    ],
)
def test_serving_skew(run, call, trained, served, differences):
    rows = run(call, live=list(enumerate(trained)), other=list(enumerate(served)))
    assert sorted(row[:2] for row in rows) == differences


@pytest.mark.parametrize(
    ("call", "baseline", "current", "fails"),
    [
        pytest.param("drift", range(20), [*range(20), 3], False, id="clean"),
        pytest.param("drift", range(20), range(10, 30), True, id="shifted"),
        pytest.param("drift", [5] * 9, [3] * 9, True, id="below a constant"),
        pytest.param("drift", [1.0, 1.0], [1.0, NAN], True, id="goes missing"),
        pytest.param("drift", [None], [None], True, id="only NULL"),
        pytest.param("drift", [], [1], True, id="no baseline"),
        pytest.param("drift", [1], [], True, id="no rows"),
        pytest.param("drift_of_part", [9, 1, 1], [1, 1], False, id="baseline filtered"),
        pytest.param("drift_of_part", [1, 1], [1, 1], True, id="too few"),
    ],
)
def test_drift(run, call, baseline, current, fails):
    assert bool(run(call, live=list(enumerate(current)), other=list(enumerate(baseline)))) is fails


def scored(region, positive, negative, label=1):
    return [(region, True, label)] * positive + [(region, False, label)] * negative


@pytest.mark.parametrize(
    ("call", "rows", "failing"),
    [
        pytest.param("fair", scored("a", 3, 1) + scored("b", 3, 2), [], id="exactly four fifths"),
        pytest.param("fair", scored("a", 3, 1) + scored("b", 1, 1), ["b"], id="under"),
        pytest.param("fair", scored("a", 1, 1), ["a"], id="one slice"),
        pytest.param("fair", [], [None], id="empty"),
        pytest.param("fair", [*scored("a", 4, 0), *scored("b", 4, 0), ("b", None, 1)], ["b"], id="no prediction"),
        pytest.param("fair_if_large", scored("a", 1, 1) + scored("b", 1, 1) + scored("c", 0, 1), [], id="small"),
        pytest.param("fair_tpr", scored("a", 1, 0) + scored("b", 1, 0) + scored("c", 1, 0, 0), ["c"], id="no rate"),
        pytest.param("fair_tpr", scored("a", 1, 0) + scored("b", 1, 0) + scored("b", 1, 0, 2), ["b"], id="bad label"),
    ],
)
def test_fairness(run, call, rows, failing):
    assert [row[0] for row in run(call, scored=rows)] == failing


@pytest.mark.parametrize(("index", "message"), list(enumerate(REFUSED.values())))
def test_a_bad_argument_is_named(compiled, index, message):
    assert "Compilation Error" in compiled[f"refused_{index}"]
    assert message in compiled[f"refused_{index}"]
