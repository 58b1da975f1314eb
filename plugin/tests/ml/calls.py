"""Calls of the ML macros, which dbt compiles once with no plugin, and their SQL run on literal tables."""

import shutil

from reference.running import ROOT, dbt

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
    "future_young": f"{FUTURE}, min_rows=0",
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


def compile_calls(folder):
    """Each call's SQL, and each refusal's message."""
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


def run_call(query, compiled, call, **tables):
    ctes = ", ".join(table(name, rows) for name, rows in tables.items())
    return query(f"with {ctes} select * from ({compiled[call]}) as result")
