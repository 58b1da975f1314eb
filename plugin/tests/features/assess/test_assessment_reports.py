import json

from markdown_it import MarkdownIt

from assessing import ORDERS, TEST, Release, nodes
from dbt_weir.cli.main import run
from dbt_weir.state.results.store import Ending

HOSTILE = "<img src=x> | [a](http://example.com) **b** `c`\n# d \x1b[2J"


def test_each_format_gives_the_decision_and_its_exit_code(tmp_path, capfd):
    release = Release(tmp_path)
    assert run(["assess", *release.flags()]) == 0
    assert "approved. Next: " in capfd.readouterr().out
    release.change(ORDERS, "replays")
    assert run(["assess", *release.flags(), "--format", "json"]) == 3
    report = json.loads(capfd.readouterr().out)
    assert (report["schema_version"], report["decision"], report["target"]) == (1, "not-verified", "prod")
    assert [(criterion["id"], criterion["command"]) for criterion in report["gates"] if criterion["blocking"]] == [
        ("reruns", "weir replay")
    ]
    assert all(report[name] for name in ("inspected", "not_inspected", "not_proved", "risks", "next_step"))
    release.change(TEST, ending=Ending.FAILED)
    assert run(["assess", *release.flags(), "--format", "markdown"]) == 1
    assert capfd.readouterr().out.startswith("## weir: blocked")


def test_users_text_stays_text(tmp_path, capfd):
    orders, test = nodes()[2:4]
    orders["config"]["meta"]["owner"] = HOSTILE
    release = Release(tmp_path, orders=orders, test={**test, "name": HOSTILE})
    release.change(TEST)
    run(["assess", *release.flags(), "--format", "markdown"])
    page = MarkdownIt("commonmark").enable("table").render(capfd.readouterr().out)
    assert page.count("&lt;img src=x&gt;") == 2
    assert not any(tag in page for tag in ("<img", "<a ", "<strong>b", "<code>c", "<h1"))
    assert page.count("<td>") == 13 * 4
    run(["assess", *release.flags()])
    text = capfd.readouterr().out
    assert "\x1b" not in text
    assert "\n# d" not in text
