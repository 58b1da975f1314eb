from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from audited import audit, node, only_rule, project, waiver
from dbt_weir.checks.rule import FAIL, WARN, Problem
from dbt_weir.project.model import Column, FileCheck
from dbt_weir.reports.staleness import audited_json, audited_lines
from dbt_weir.reports.terminal import safe
from dbt_weir.reports.text import format_audit, format_findings

MANY = [node(f"m{number}") for number in range(90)]


@pytest.fixture
def report(monkeypatch):
    def render(problem_of, nodes, show_all=False, **rule):
        only_rule(monkeypatch, lambda model: filter(None, [problem_of(model.node)]), **rule)
        return format_audit(project(*nodes), audit(*nodes), show_all=show_all)

    return render


def test_a_finding_shows_its_line_its_path_and_its_fix(monkeypatch):
    via = ("raw.brokers.email", "orders.contact")
    problem = Problem("holds personal data (email)", "tag it", column="contact", via=via)
    only_rule(monkeypatch, lambda model: iter([problem]), name="pii/untagged")
    orders = node(raw_code="\n" * 12 + "select\n    lower(email) as contact,")
    assert format_findings(project(orders), audit(orders).findings).splitlines() == [
        "fail pii/untagged: orders.contact holds personal data (email)",
        "  --> models/orders.sql:14",
        "   |",
        "14 |     lower(email) as contact,",
        "   |",
        "   = from: raw.brokers.email -> orders.contact",
        "   = help: tag it",
    ]


def test_one_cause_is_shown_once(report):
    def problem(each):
        return Problem(f"is lost ({each.name})", "mend m0", cause=None if each.name == "m0" else MANY[0].id)

    text = report(problem, MANY)
    assert text.count("pii/probe:") == 1
    assert "m0 is lost" in text
    assert "also: m1, m2, m3, m4 and 85 more" in text


@pytest.mark.parametrize("own_cause", [False, True])
def test_the_same_words_are_shown_once(report, own_cause):
    text = report(lambda each: Problem("has no contract", "enforce one", cause=each.id if own_cause else None), MANY)
    assert text.count("enforce one") == 1
    assert "--all" in text


def test_many_causes_are_cut_short_unless_all_are_asked_for(report):
    def problem(each):
        return Problem(f"is odd ({each.name})", "look")

    text = report(problem, MANY, default=WARN)
    assert "warn pii/probe: 88 more findings, in m2, m3, m4, m5 and 84 more models" in text
    assert len(text.splitlines()) < 35
    full = report(problem, MANY, show_all=True)
    assert full.count("is odd") == 90
    assert "--all" not in full


def test_failures_come_first_and_the_report_ends_with_the_checks_and_the_decision(report):
    nodes = [node("a"), node("b"), node("c", waivers=(waiver("pii"),))]
    text = report(lambda each: Problem("is wrong", "mend", severity=WARN if each.name == "a" else None), nodes)
    assert text.index("fail pii/probe: b") < text.index("warn pii/probe: a") < text.index("waived pii/probe: c")
    assert "agreed for the migration (finance, until 2030-09-23)" in text
    assert text.splitlines()[-6:] == [
        "  pii        fail        1 fail, 1 warn, 1 waived (checked only for pii/probe)",
        "  cost       not-run     nothing to check",
        "  rerun      not-run     nothing to check",
        "  policy     pass        checked for misspelt `meta` keys, unreadable values, test thresholds set by a var",
        "",
        "blocked: 1 finding fails",
    ]


def test_what_was_checked_and_what_was_not_come_first(report):
    head = report(lambda each: Problem("is wrong", "mend"), [node()]).split("\n\n")[0]
    assert head.startswith("Checked 1 model")
    assert all(word in head for word in ("contracts", "`pii`", "`scan_budget`", "`weir explain pii/probe`"))
    declared = node(published="is public", columns=(Column("email", pii="email"),), scan_budget=1)
    head = report(lambda each: None, [declared]).split("\n\n")[0]
    assert not any(word in head for word in ("contracts", "`pii`", "`scan_budget`"))


@pytest.mark.parametrize("default", [FAIL, WARN])
def test_an_unverified_check_says_if_it_does_not_block(report, default):
    text = report(lambda each: Problem("is unclear", "look", unverified=True), [node()], default=default)
    assert ("does not block" in text) == (default is WARN)


def test_packages_are_counted(report):
    text = report(lambda each: None, [node("a"), node("b", governed=False, package="zendesk")])
    assert "1 model of installed packages (zendesk)." in text


def test_users_text_cannot_steer_the_terminal_or_forge_a_line(report):
    nasty = "\x1b[2J\r\napproved\x9b\u202e"
    problem = Problem(nasty, nasty, column=nasty, via=(nasty,), near=("select",))
    text = report(lambda each: problem, [node(f"a{nasty}", raw_code="select '\x1b[2J'"), node(f"b{nasty}")])
    assert all(line.isprintable() and not line.startswith("approved") for line in text.split("\n"))
    assert "select '\\x1b[2J'" in text


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.text(st.characters(categories=["Cc", "Cs", "Zl", "Zp", "L"])))
def test_safe_text_is_one_printable_line(text):
    assert safe(text).isprintable()
    assert all(letter in safe(text) for letter in text if letter.isalpha())


@pytest.mark.parametrize(
    ("column", "ending"), [(None, "m2, m3, m4, m5 and 84 more models"), ("c", "m5.c and 84 more columns")]
)
def test_a_count_names_what_it_counts(monkeypatch, column, ending):
    def twice(model):
        return (Problem(f"is odd ({model.node.name})", "look", column, subject=subject) for subject in "ab")

    only_rule(monkeypatch, twice, default=WARN)
    last = format_findings(project(*MANY), audit(*MANY).findings).splitlines()[-1]
    assert last.startswith("warn pii/probe: 176 more findings, in ")
    assert last.endswith(ending)


@pytest.mark.parametrize("length", [2, 4, 5, 9, 60])
def test_a_long_chain_is_wrapped_and_keeps_its_ends(report, length):
    via = tuple(f"intermediate_model_number_{step:02}.some_column" for step in range(length))
    for show_all in (False, True):
        text = report(lambda each: Problem("is wrong", "mend", via=via), [node()], show_all=show_all)
        lines = [line for line in text.splitlines() if "some_column" in line]
        hidden = sum(step not in text for step in via)
        assert max(map(len, lines)) <= 120
        assert via[0] in lines[0]
        assert lines[-1].endswith(via[-1])
        assert not hidden if show_all else len(lines) <= 2
        assert (f"({hidden} more steps)" in text) == ("--all" in text) == bool(hidden)


def test_what_could_not_be_compared_gives_each_reason_once():
    seeds = tuple(f"seeds/s{number}.csv, which is too large for dbt to hash" for number in range(9))
    files = FileCheck(Path("manifest.json"), Path(), not_compared=("vars.yml", *seeds))
    first, second = audited_lines(files)
    assert first.startswith("manifest.json matches the files that could be compared.")
    assert second == (
        "Not compared: vars.yml; 9 seeds too large for dbt to hash (s0.csv, s1.csv, s2.csv, s3.csv and 5 more)."
    )
    assert audited_json(files)["not_compared"] == ("vars.yml", *seeds)
