"""The page for everyone: by keyboard, in light and dark, in a narrow window, and with hostile text."""

import json

import pytest

from builders import column, exposure, model, source, write
from paged import WAIVER, report_of

VIEWS = ("overview", "findings", "lineage", "personal", "cost", "changes")
HOSTILE = "</script><!--<script>\"'&amp;\u2028<img src=x onerror=alert(1)>${data}$style"

# WCAG's contrast of each text against the nearest background behind it.
FAINT_TEXTS = """() => {
  const channels = (colour) => colour.match(/[\\d.]+/g).map(Number);
  const linear = (value) => ((value /= 255) <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4);
  const light = ([r, g, b]) => 0.2126 * linear(r) + 0.7152 * linear(g) + 0.0722 * linear(b) + 0.05;
  const behind = (element) => {
    const colour = channels(getComputedStyle(element).backgroundColor);
    return colour[3] === 0 ? behind(element.parentElement) : colour;
  };
  const hasText = (element) => [...element.childNodes].some((child) => child.nodeType === 3 && child.data.trim());
  return [...document.querySelectorAll("#top *, main *")].filter(hasText).filter((element) => {
    const pair = [light(channels(getComputedStyle(element).color)), light(behind(element))];
    return Math.max(...pair) / Math.min(...pair) < 4.5;
  }).map((element) => element.textContent);
}"""
FOCUSED = """() => {
  const style = getComputedStyle(document.activeElement);
  return [document.activeElement.textContent, style.outlineStyle !== "none" && parseFloat(style.outlineWidth) >= 2];
}"""


@pytest.mark.parametrize(("scheme", "background"), [("light", "rgb(245, 246, 248)"), ("dark", "rgb(16, 20, 27)")])
def test_every_text_has_aa_contrast(tab, shop, scheme, background):
    tab.emulate_media(color_scheme=scheme)
    for view in VIEWS:
        tab.open(shop, view=view)
        assert tab.evaluate(FAINT_TEXTS) == []
    assert tab.evaluate("getComputedStyle(document.body).backgroundColor") == background


def test_no_view_is_wider_than_a_phone(tab, shop):
    tab.set_viewport_size({"width": 360, "height": 740})
    for view in VIEWS:
        tab.open(shop, view=view)
        assert (view, tab.evaluate("document.documentElement.scrollWidth")) == (view, 360)


def test_the_keyboard_goes_from_the_top_to_a_findings_lineage_and_is_always_seen(tab, shop):
    def tab_to(text):
        for _ in range(40):
            tab.keyboard.press("Tab")
            label, is_outlined = tab.evaluate(FOCUSED)
            assert is_outlined, label
            if label.startswith(text):
                return tab.press("Enter")
        pytest.fail(f"Tab never reached {text}")

    tab.open(shop)
    tab_to("Findings")
    tab_to("Waived")
    tab_to("Waivedtowns")
    assert (tab.texts(".details"), "towns" in tab.evaluate(FOCUSED)[0]) == ([], True)
    tab.press("Space")
    tab_to("Trace towns")
    assert tab.evaluate(FOCUSED) == ["Lineage", True]
    tab_to("viewstg")
    assert tab.state == {"view": "lineage", "node": "model.shop.stg"}
    assert "stg" in tab.evaluate(FOCUSED)[0]


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    folder, quoted = tmp_path_factory.mktemp("hostile"), '"' + HOSTILE.replace('"', '""') + '"'
    meta = {"owner": HOSTILE, "scan_budget": "1 GB", "waive": [{**WAIVER, "reason": HOSTILE}]}
    nodes = [
        source("people", {HOSTILE: column("text", pii="email"), "__proto__": "int", "a\u202eb": "int"}),
        model("mart", "select * from $people", folder="marts", meta=meta, fields={"raw_code": f"select 1 -- {quoted}"}),
        {**exposure("board", "mart"), "name": HOSTILE},
    ]
    manifest = write(folder / "head", *nodes, policy="")
    base = write(folder / "base", source("people", {"__proto__": "int"}), nodes[1], policy="")
    for file in (manifest, base):
        document = json.loads(file.read_text())
        file.write_text(json.dumps({**document, "metadata": {**document["metadata"], "project_name": HOSTILE}}))
        # No dbt project can have that name, and beside one with another name the manifest would be stale.
        (file.parents[1] / "dbt_project.yml").unlink()
    (folder / "weir.yml").write_text("packages: govern")
    return report_of(manifest, folder / "page.html", "--policy", folder / "weir.yml", "--base", base)


def test_names_and_sql_stay_text(tab, hostile):
    for view in ("findings", "lineage", "personal", "changes"):
        tab.open(hostile, view=view)
        assert HOSTILE.lower() in tab.text_content("main").lower()
        assert tab.evaluate("[document.scripts.length, document.images.length]") == [2, 0]
    assert tab.texts(".masthead strong") == [HOSTILE]
    tab.open(hostile, view="findings", status="waived")
    assert " ".join(HOSTILE.split()) in tab.text_content(".facts")
    assert HOSTILE.replace('"', '""') in tab.text_content("pre")
    tab.open(hostile, view="lineage", node="model.shop.mart", column=HOSTILE)
    assert tab.texts(".inspector h2") == [HOSTILE]
    assert "a\\u202eb" in tab.texts("[aria-label^=Columns] .label")


def test_a_hostile_or_broken_fragment_still_gives_a_view(tab, shop):
    keys = ("q", "status", "check", "gate", "class", "form", "open", "show", "whole", "node", "column", "up", "down")
    for value in (HOSTILE, "__proto__", "-1", "9" * 400):
        for view in VIEWS:
            tab.open(shop, view=view, **dict.fromkeys(keys, value))
            assert tab.evaluate("[document.querySelectorAll('h1').length, document.images.length]") == [1, 0]
    for fragment in ("%", "view=%E0%A4%A", "view=constructor", "&&==&"):
        tab.open(shop, fragment)
        assert tab.texts("h1") == ["Blocked"]
    tab.open(shop, view="lineage", node="model.shop.stg", column="gone")
    assert tab.texts(".notice") == ["What the link names is not in this report. This is stg."]


def test_the_policy_refuses_a_script_that_is_slipped_into_the_file(tab, shop, tmp_path):
    text = shop.read_text(encoding="utf-8")
    assert "default-src 'none'" in text
    changed = tmp_path / "changed.html"
    changed.write_text(text.replace("<body>", "<body><script>window.ran = true</script>"), encoding="utf-8")
    tab.open(changed)
    assert tab.evaluate("window.ran") is None
    assert "Content Security Policy" in tab.complaints.pop()
