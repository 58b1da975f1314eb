// The frame around the views, and the start.

const VIEWS = new Map([
  ["overview", { title: "Decision", make: overviewView }],
  ["findings", { title: "Findings", make: findingsView, total: DATA.findings.items.length }],
  ["lineage", { title: "Lineage", make: lineageView }],
  ["personal", { title: "Personal data", make: personalView, total: DATA.personal.columns.length }],
  ["cost", { title: "Cost", make: costView }],
  ["changes", { title: "Changes", make: changesView, total: DATA.changes?.items.length }],
]);
const main = document.getElementById("main");
const focusTitle = () => main.querySelector("h1").focus({ preventScroll: true });
let current;

function drawFrame() {
  const { project, adapter, target, at, weir } = DATA.about;
  for (const [name, view] of VIEWS) {
    const total = view.total > 0 && [" ", h("span.tally", null, number(view.total))];
    view.tab = h("a", { href: fragment({ view: name }) }, view.title, total);
  }
  const weirMark = svg("svg", { class: "icon logo", viewBox: "0 0 16 16", "aria-hidden": "true" }, svg("path", { d: "M1 4h6c2.5 0 1.5 5 4 5h4M1 8h4.5v5H15" }));
  const about = [adapter, target && `target ${target}`, at, `weir ${weir}`].filter(Boolean).join(" · ");
  fill(
    document.getElementById("top"),
    h("button.skip", { type: "button", onclick: focusTitle }, "Skip to the content"),
    h("div.masthead", null, weirMark, h("strong", null, project), badge(DATA.overview.decision), h("span.about", null, about)),
    h("nav", { "aria-label": "Views" }, [...VIEWS.values()].map((view) => view.tab)),
  );
}

function show() {
  const view = VIEWS.get(route().get("view")) ?? VIEWS.get("overview");
  view.made ??= view.make();
  keepingFocus(() => {
    if (view !== current) {
      current?.tab.removeAttribute("aria-current");
      view.tab.setAttribute("aria-current", "page");
      document.title = `${DATA.about.project}: ${labelOf(DATA.overview.decision)} · ${view.title}`;
      fill(main, view.made.element);
      scrollTo(0, 0);
      current = view;
    }
    view.made.update();
  }, () => main.querySelector("h1"));
  document.body.dataset.shown = location.hash;
}

linkGraph();
drawFrame();
addEventListener("hashchange", show);
show();
// A link to one row opens at that row.
if (route().get("open")) main.querySelector(".summary[aria-expanded=true]")?.scrollIntoView({ block: "center" });
performance.mark("ready");
