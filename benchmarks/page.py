"""The size of `weir report`'s page at 1,000 models, and how soon it answers. Run it with `make bench`."""

import argparse
import gzip
import shutil
import statistics
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright

from measure import Command, median_seconds

WEIR = Path(sys.executable).with_name("weir")
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
FRAMES = 60

# Two frames after a change, the first of them has been painted.
PAINTED = "await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"
READY = f"async () => {{ {PAINTED}; return performance.getEntriesByName('ready').length && performance.now(); }}"
AFTER = f"""async (fragment) => {{
  const start = performance.now();
  location.hash = fragment;
  await new Promise((done) => addEventListener("hashchange", done, {{ once: true }}));
  {PAINTED};
  return performance.now() - start;
}}"""
PAN = """async (frames) => {
  const start = performance.now();
  for (let n = 0; n < frames; n += 1) {
    document.querySelector(".viewport").dispatchEvent(new WheelEvent("wheel", { deltaY: n % 2 ? 12 : -12 }));
    await new Promise(requestAnimationFrame);
  }
  return performance.now() - start;
}"""
# The link to the node with the most descendants, with all of them unfolded.
UNFOLDED = """() => {
  const { nodes } = JSON.parse(document.getElementById("data").textContent).graph;
  const below = nodes.map(() => new Set());
  for (let at = nodes.length - 1; at >= 0; at -= 1) {
    for (const parent of nodes[at].parents) for (const each of [at, ...below[at]]) below[parent].add(each);
  }
  const top = below.reduce((best, each, at) => (each.size > below[best].size ? at : best), 0);
  return `view=lineage&node=${nodes[top].id}&` + [top, ...below[top]].map((at) => `down=n${at}`).join("&");
}"""


def opened(browser: Browser, file: Path, view: str) -> Iterator[tuple[str, float, float]]:
    """Each step's milliseconds on the clock, and of the renderer's CPU. A new profile has nothing cached."""
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        page = context.new_page()
        session = context.new_cdp_session(page)
        session.send("Performance.enable")
        before = 0.0
        for name, total, times in steps(page, file, view):
            metrics = {each["name"]: each["value"] for each in session.send("Performance.getMetrics")["metrics"]}
            yield name, total / times, (metrics["ProcessTime"] - before) * 1000 / times
            before = metrics["ProcessTime"]


def steps(page: Page, file: Path, view: str) -> Iterator[tuple[str, float, int]]:
    page.goto(f"{file.as_uri()}#view={view}")
    yield f"open on {view}", page.evaluate(READY) or sys.exit("the page never became ready"), 1
    if view == "lineage":
        page.focus("input")
        yield "search every column", page.evaluate(AFTER, "view=lineage&q=id"), 1
        taken = page.evaluate(AFTER, page.evaluate(UNFOLDED))
        cards = page.locator(".card").count()
        yield f"unfold {cards} models", taken, 1
        yield f"one frame of panning over {cards} models", page.evaluate(PAN, FRAMES), FRAMES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds large/")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or sys.exit("needs chromium on PATH")
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        folder = Path(scratch)
        for name in ("manifest.json", "catalog.json"):
            (folder / name).write_bytes(gzip.decompress((args.data / f"large/{name}.gz").read_bytes()))
        report = Command([WEIR, "report", "--manifest", "manifest.json"], folder, exits=(0, 1, 3))
        seconds = median_seconds({"report": report}, 1)["report"]
        file = folder / "weir-report.html"
        print(f"weir report with no cache: {seconds:.1f} s, {file.stat().st_size / 1e6:.1f} MB")
        browser = playwright.chromium.launch(executable_path=chromium, args=FLAGS)
        figures = defaultdict(list)
        for view in ("overview", "lineage") * args.rounds:
            for name, *milliseconds in opened(browser, file, view):
                figures[name].append(milliseconds)
    for name, taken in figures.items():
        clock, cpu = map(statistics.median, zip(*taken, strict=True))
        print(f"{name}: {clock:.0f} ms, and {cpu:.0f} ms of the renderer's CPU")


if __name__ == "__main__":
    main()
