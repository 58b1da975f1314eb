// The parts that the views share. Those with `update` are made once, so that typing in them is never interrupted.

const PAGE_SIZE = 50;

function searchBox(label) {
  const input = h("input", {
    type: "search",
    placeholder: label,
    "aria-label": label,
    autocomplete: "off",
    spellcheck: "false",
    oninput: () => (route().has("q") ? amend : go)({ q: input.value || null, show: null }),
  });
  function update() {
    const query = route().get("q") ?? "";
    if (input.value !== query) input.value = query;
  }
  return { element: input, update };
}

// `options` are pairs of a value and its label.
function dropdown(key, everything, options) {
  const element = h(
    "select",
    { "aria-label": capital(key), onchange: () => go({ [key]: element.value || null, show: null }) },
    [["", everything], ...options].map(([value, label]) => h("option", { value }, label)),
  );
  const value = () => choice(key, options.map(([each]) => each));
  return { element, value, update: () => (element.value = value() ?? "") };
}

// One button for each status that occurs, with its count.
function statusFilter(key, statuses) {
  const groups = groupBy(statuses, (status) => status);
  const value = () => choice(key, [...groups.keys()]);
  const button = (status, total) => [
    status,
    h(
      "button",
      { type: "button", onclick: () => go({ [key]: status, show: null }) },
      status && h("span.tint", { class: toneOf(status) }, icon(toneOf(status))),
      status ? labelOf(status) : "All",
      " ",
      h("span.tally", null, number(total)),
    ),
  ];
  const buttons = [button(null, statuses.length), ...[...groups].map(([status, all]) => button(status, all.length))];
  function update() {
    for (const [status, each] of buttons) each.setAttribute("aria-pressed", status === value());
  }
  const element = h("div.segments", { role: "group", "aria-label": capital(key) }, buttons.map(([, each]) => each));
  return { element, value, update };
}

// A searchable list. `draw` gives the elements for the items that `keep` lets through.
function listView({ title, lead, before, after, controls, items, noun, keep, draw }) {
  const [said, results] = [h("p.note", { role: "status" }), h("div.results")];
  const toolbar = h("div.toolbar", null, controls.map((control) => control.element));
  function update() {
    for (const control of controls) control.update();
    const kept = items.filter(keep(matcher(route().get("q"))));
    said.textContent = `${kept.length < items.length ? `${number(kept.length)} of ` : ""}${count(items.length, noun)}`;
    const clear = h("a", { href: fragment({ view: route().get("view") }) }, "Clear the filters");
    fill(results, kept.length ? draw(kept) : emptyState("quiet", "Nothing matches", clear));
  }
  return { element: h("section", null, heading(title, lead), before, toolbar, said, results, after), update };
}

function stillView(title, ...children) {
  return { element: h("section", null, heading(title), children), update() {} };
}

function heading(title, lead) {
  return h("header.heading", null, h("h1", { tabindex: "-1" }, title), lead && h("p", null, prose(lead)));
}

function emptyState(tone, title, ...advice) {
  return h("div.empty", null, h("span.tint", { class: tone }, icon(tone)), h("h2", null, title), h("p", null, advice));
}

// The first items, and a button for more. `reach` is the position of an item that must be among them.
function paged(items, reach = -1, key = "show", size = PAGE_SIZE) {
  const limit = Math.max(Number.parseInt(route().get(key), 10) || 0, size, reach + 1);
  const left = items.length - limit;
  const step = Math.min(left, Math.max(limit, PAGE_SIZE));
  const attributes = { type: "button", "data-key": key, onclick: () => go({ [key]: limit + step }) };
  const more = left > 0 && h("button.more", attributes, `Show ${number(step)} more${step < left ? ` of ${number(left)}` : ""}`);
  return [items.slice(0, limit), more];
}

// Which rows are open. Until the fragment says, those of `usual` are.
const openRows = (usual = []) => (route().has("open") ? route().getAll("open").filter(Boolean) : usual);

function disclosure(key, open, summary, details) {
  const isOpen = open.includes(key);
  const next = toggled(open, key);
  const onclick = () => go({ open: next.length ? next : "" });
  const attributes = { type: "button", "aria-expanded": String(isOpen), "data-key": `row ${key}`, onclick };
  return h("li.row", null, h("button.summary", attributes, summary, icon("chevron")), isOpen && h("div.details", null, details()));
}

// Pairs of a term and its value. Those with no value are left out.
function facts(pairs) {
  const given = pairs.filter(([, value]) => value && value.length !== 0);
  return h("dl.facts", null, given.map(([term, value]) => [h("dt", null, term), h("dd", null, value)]));
}

const command = (text) => text && h("code.command", null, text);
const trail = (places) => places.map((place, at) => [at > 0 && h("span.arrow", null, " → "), h("code", null, place)]);

function callout(tone, title, lines) {
  const shown = lines.slice(0, 10).map((line) => h("li", null, line));
  const rest = lines.length > shown.length && h("li", null, `and ${number(lines.length - shown.length)} more`);
  return h("div.callout", { class: tone }, h("h2", null, icon(tone), title), h("ul", null, shown, rest));
}
