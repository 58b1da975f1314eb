"""The classifier of pii/suspected: its arithmetic, what it adds to the rules, and what it may not take from them."""

import random

import pytest

from builders import column, model, project, source
from dbt_weir.analysis.facts import Facts
from dbt_weir.checks.personal import judge as judging
from dbt_weir.checks.personal.classifier import scores
from dbt_weir.checks.personal.features import parts_of
from dbt_weir.checks.personal.guess import guess
from dbt_weir.checks.personal.judge import BY_LIKENESS, judge
from dbt_weir.checks.personal.network import MATRIX_STEPS, STEPS, Network, Weights
from dbt_weir.checks.personal.suspects import may_be_personal
from dbt_weir.checks.personal.tables import Table
from ruled import verdicts

RULE = "pii/suspected"


def judged(table, columns):
    names = columns.split()
    return dict(zip(names, judge(Table(table, names), names, [""] * len(names)), strict=True))


def score_all_as(score, monkeypatch):
    monkeypatch.setattr(judging, "scores", lambda table, texts, guesses: dict.fromkeys(range(len(texts)), score))


@pytest.mark.parametrize("seed", range(20))
def test_packed_vectors_agree_with_lists(seed):
    draw, width = random.Random(seed), 8

    def matrix(rows, limit, columns=width):
        return [[draw.randint(-limit, limit) for _ in range(columns)] for _ in range(rows)]

    def as_bytes(rows):
        return bytes(value % 256 for row in rows for value in row)

    def times(values, rows):
        return [sum(value * row[unit] for value, row in zip(values, rows, strict=True)) for unit in range(width)]

    rows, words, place, layer = matrix(2, 127), matrix(1, 127, 3), matrix(3, 3000), matrix(width, 3000)
    [output] = matrix(1, 3000)
    stored = ["a:b", "last:zip"], as_bytes(rows), ["zip"], as_bytes(words), {"last": place}, {"name": layer}
    network = Network(Weights(*stored, {"all": (output, 0.5)}))
    total = [(a + b) * MATRIX_STEPS + c for a, b, c in zip(*rows, times(words[0], place), strict=True)]
    units = [max(value, 0) // MATRIX_STEPS for value in total]
    expected = sum(max(value, 0) * weight for value, weight in zip(times(units, layer), output, strict=True))
    assert network.units(network.total(("a:b", "last:zip", "last:unknown"))) == units
    assert network.score("all", network.through("name", units)) == expected / STEPS / MATRIX_STEPS**2 + 0.5


def test_an_unknown_word_is_read_by_its_ends():
    words = {"police", "station", "tion", "polic"}
    assert parts_of("station", words) == ["station"]
    assert parts_of("policestation", words) == ["police", "station"]
    assert parts_of("xyzzy", words) == []


@pytest.mark.parametrize(
    ("table", "personal", "others"),
    [
        ("hostels", "warden_name", "id hostel_name capacity"),
        ("karyawan", "nama no_hp", "id_karyawan status"),
        ("patient_conditions_wide", "schizophrenia osteoporosis", "patient_id data_source"),
    ],
)
def test_it_finds_columns_that_the_rules_have_no_word_for(table, personal, others):
    found = {name: each for name, each in judged(table, f"{others} {personal}").items() if each}
    assert set(found) == set(personal.split())
    assert BY_LIKENESS in {each.evidence for each in found.values()}


def test_a_list_of_codes_is_not_reported_and_is_still_masked():
    names = ["icd_10_cm", "ccs_diagnosis_category", "ccs_description"]
    codes = source("icd_10_cm_to_ccs", names)
    assert guess("icd_10_cm", Table("icd_10_cm_to_ccs", names))
    assert verdicts(RULE, codes) == []
    assert may_be_personal(Facts(project(codes)).model("source.shop.raw.icd_10_cm_to_ccs"), "icd_10_cm")


def test_no_score_overrules_the_plainest_grounds(monkeypatch):
    score_all_as(-20, monkeypatch)
    columns = {name: column() for name in ("email", "blood_type", "city")}
    people = source("users", columns | {"attr7": column() | {"description": "Contains PII."}})
    found = verdicts(RULE, people, source("suppliers", ["fax"]))
    assert set(found) == {"warn users.email", "warn users.blood_type", "warn users.attr7", "warn suppliers.fax"}


def test_a_copy_is_not_scored_again_unless_it_is_renamed(monkeypatch):
    def only_in_the_model(table, texts, guesses):
        return dict.fromkeys(range(len(texts)), 20 if table.noun == "copy" else -20)

    monkeypatch.setattr(judging, "scores", only_in_the_model)
    found = verdicts(RULE, source("t", ["a1", "b1"]), model("copy", "select a1, b1 as c1 from $t"))
    assert found == ["warn copy.c1"]


@pytest.mark.parametrize(("score", "name"), [(20, "a1"), (-20, "city")])
def test_a_score_that_is_not_reported_hides_nothing_downstream(score, name, monkeypatch):
    def only_in_staging(table, texts, guesses):
        return dict.fromkeys(range(len(texts)), score) if table.noun == "user" else {}

    monkeypatch.setattr(judging, "scores", only_in_staging)
    staging = model("stg_users", f"select {name} from $t")
    found = verdicts(RULE, source("t", [name]), staging, model("m", f"select {name} as email from $stg_users"))
    assert found == ["warn m.email"]


def test_a_type_that_cannot_hold_it_rules_a_likeness_out(monkeypatch):
    score_all_as(20, monkeypatch)
    assert verdicts(RULE, source("t", {"a1": "text", "b1": "timestamp", "c1": "boolean"})) == ["warn t.a1"]


def test_the_order_of_the_columns_changes_no_score():
    def scored(names):
        table = Table("hostels", names)
        found = scores(table, [""] * len(names), [guess(name, table) for name in names])
        return {names[index]: score for index, score in found.items()}

    names = ["id", "hostel_name", "warden_name", "warden_phone", "address", "capacity"]
    assert scored(names) == scored(names[::-1]) != {}


@pytest.mark.parametrize("name", ["", "_", "名前", "\ud800", "email_" * 300, "x" * 20000])
def test_any_name_can_be_scored(name):
    assert judge(Table(name, [name, "ssn"]), [name, "ssn"], [name, name])[1].pii_class == "national_id"
