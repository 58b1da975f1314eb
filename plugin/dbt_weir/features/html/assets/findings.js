// Findings, by rule, each with its code and its fix.

const CONTEXT_LINES = 4;

function findingsView() {
  const { items, checks, in_base: known } = DATA.findings;
  const left = known ? ` Left out: ${count(known, "finding")} that the base has too.` : "";
  if (!items.length) {
    const idle = Object.keys(checks).filter((check) => checks[check] === "not-run");
    const caveat = idle.length ? ` These had nothing to check: ${idle.join(", ")}.` : "";
    return stillView("Findings", emptyState("good", "No findings", `No rule found anything.${caveat}${left}`));
  }
  const status = statusFilter("status", items.map((item) => item.status));
  const byCheck = [...groupBy(items, (item) => item.check)];
  const check = dropdown("check", "Every check", byCheck.map(([name, all]) => [name, `${name} (${number(all.length)})`]));
  const gateOf = (item) => DATA.overview.gate_of_rule[item.rule];
  const gates = DATA.overview.gates.filter(({ id }) => items.some((item) => gateOf(item) === id));
  const gate = dropdown("gate", "Every criterion", gates.map(({ id, title }) => [id, title]));
  const blocking = items.filter((item) => item.blocking).length;
  return listView({
    title: "Findings",
    lead: `${blocking ? number(blocking) : "None"} of these ${blocking > 1 ? "block" : "blocks"} approval.${left}`,
    controls: [searchBox("Search by model, column, rule or words"), check, gate, status, nodeFilter()],
    items,
    noun: "finding",
    keep(matches) {
      const [wantedStatus, wantedCheck, wantedGate] = [status.value(), check.value(), gate.value()];
      const wantedNode = NODE_BY_ID.get(route().get("node"))?.id;
      return (item) =>
        item.node === (wantedNode ?? item.node) &&
        item.status === (wantedStatus ?? item.status) &&
        item.check === (wantedCheck ?? item.check) &&
        gateOf(item) === (wantedGate ?? gateOf(item)) &&
        matches(item.subject, item.rule, item.message, item.help, item.path);
    },
    draw: findingGroups,
  });
}

// Set by a link from the lineage, and shown only then.
function nodeFilter() {
  const element = h("button.plain", { type: "button", onclick: () => go({ node: null }) });
  function update() {
    const node = NODE_BY_ID.get(route().get("node"));
    element.hidden = !node;
    element.textContent = node ? `Only ${node.name}: show all` : "";
  }
  return { element, update };
}

function findingGroups(items) {
  const open = openRows([items[0].fingerprint]);
  const [shown, more] = paged(items, items.findLastIndex((item) => open.includes(item.fingerprint)));
  const keyOf = (item) => `${item.status} ${item.blocking} ${item.rule}`;
  const all = groupBy(items, keyOf);
  const groups = [...groupBy(shown, keyOf)].map(([key, alike]) => {
    const { rule } = alike[0];
    const title = h("h2", null, h("code", null, rule), " ", h("span.tally", null, number(all.get(key).length)));
    const rows = alike.map((item) => disclosure(item.fingerprint, open, findingSummary(item), () => findingDetails(item)));
    return h("section.panel", null, h("header", null, title, h("p", null, prose(DATA.findings.rules[rule]?.[0]))), h("ul", null, rows));
  });
  return [groups, more];
}

function findingSummary(item) {
  return [badge(item.status), h("span.what", null, h("strong", null, item.subject), " ", prose(item.message))];
}

function findingDetails(item) {
  const { waiver } = item;
  return [
    excerpt(item),
    facts([
      ["Fix", h("span.fix", null, prose(capital(item.help)))],
      ["From", trail(item.via)],
      ["Waiver", waiver && `${waiver.reason} (${waiver.owner}, until ${waiver.until})`],
      ["Baseline", item.in_baseline && "Accepted in weir-baseline.jsonl, with no owner and no end"],
      ["Approval", item.blocking ? "Blocked by this finding" : "Not blocked by this finding"],
      ["Why", prose(DATA.findings.rules[item.rule]?.[1][0])],
      ["Lineage", lineageLink(item.node, item.column, `Trace ${item.subject}`)],
    ]),
  ];
}

// The lines around the finding. One that has no line in the model's code gets the start of it.
function excerpt(item) {
  const code = DATA.findings.code[item.node];
  const place = item.path && `${item.path}${item.line ? `:${item.line}` : ""}`;
  const own = item.snippet != null && listing(place, [item.snippet], 0, item.line);
  if (!code) return own || (place && h("p.note", null, h("code", null, place)));
  const lines = code.text.split("\n");
  const marked = item.code_line ?? -1;
  const isWhole = route().getAll("whole").includes(item.fingerprint);
  const start = isWhole ? 0 : Math.max(marked - CONTEXT_LINES, 0);
  const shown = isWhole ? lines : lines.slice(start, start + 2 * CONTEXT_LINES + 1);
  const onclick = () => go({ whole: toggled(route().getAll("whole"), item.fingerprint) });
  const label = isWhole ? "Show less" : `Show all ${number(lines.length)} lines`;
  const toggle = h("button.plain", { type: "button", "data-key": `whole ${item.fingerprint}`, onclick }, label);
  const extras = [code.masked && h("span", null, "values hidden"), (isWhole || shown.length < lines.length) && toggle];
  const first = marked < 0 ? null : item.line - marked + start;
  return [own, listing(marked < 0 ? code.path : place, shown, marked - start, first, extras)];
}

function listing(title, lines, marked, firstNumber, extras) {
  const rows = lines.map((line, at) => {
    const gutter = h("span.gutter", { "aria-hidden": "true" }, firstNumber ? String(firstNumber + at) : "");
    return h(at === marked ? "mark.line" : "span.line", null, gutter, line, "\n");
  });
  const caption = h("figcaption", null, filePath(title), extras);
  return h("figure.listing", null, caption, h("pre", { tabindex: "0" }, h("code", null, rows)));
}
