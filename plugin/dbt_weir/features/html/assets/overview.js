// The decision, the criteria with their evidence, and the limits of both.

const VERDICTS = {
  approved: "Nothing fails, and nothing required is unverified.",
  blocked: "Something fails that must be fixed before this is released.",
  "not-verified": "Nothing fails, but evidence that approval needs is missing.",
};
const GATE_ORDER = ["fail", "not-run", "pass", "not-applicable"];
const [NAMES_SHOWN, RISKS_SHOWN] = [8, 8];

function overviewView() {
  const { gates, inspected, not_inspected: unseen, not_proved: unproved } = DATA.overview;
  const ordered = [...gates].sort((a, b) => GATE_ORDER.indexOf(a.status) - GATE_ORDER.indexOf(b.status));
  const [rows, risks] = [h("ul.panel.gates", { "aria-label": "Criteria" }), h("div")];
  const limits = [["Inspected", inspected], ["Not inspected", unseen], ["Not proved by this evidence", unproved]];
  const lists = limits.map(([title, lines]) => h("section", null, h("h3", null, title), h("ul", null, lines.map((line) => h("li", null, prose(line))))));
  function update() {
    fill(rows, ordered.map((gate) => disclosure(gate.id, openRows(), gateSummary(gate), () => gateDetails(gate))));
    fill(risks, riskList());
  }
  const part = (title, content) => [h("h2.part", null, title), content];
  const scope = h("div.panel.padded.limits", null, lists);
  return { element: h("section", null, verdict(ordered), part("Criteria", rows), part("Remaining risks", risks), part("Scope", scope)), update };
}

function verdict(gates) {
  const { decision, next_step: next } = DATA.overview;
  const { selected, nodes } = DATA.about;
  const partial = selected != null && ` This covers a selection: ${number(selected)} of ${count(nodes, "node")}.`;
  const tallies = [...groupBy(gates, (gate) => gate.status)].map(([status, alike]) =>
    h("li", null, h("strong", null, number(alike.length)), " ", h("span", null, h("span.tint", { class: toneOf(status) }, icon(toneOf(status))), labelOf(status))),
  );
  const title = h("h1", { tabindex: "-1" }, icon(toneOf(decision)), labelOf(decision));
  return h(
    "header.verdict",
    { class: toneOf(decision) },
    h("div", null, title, h("p", null, VERDICTS[decision], partial)),
    h("ul.tallies", { "aria-label": "Criteria by status" }, tallies),
    h("p.next", null, h("strong", null, "Next step"), " ", h("span", null, prose(next))),
  );
}

function gateSummary(gate) {
  const excuse = gate.status === "not-run" && !gate.blocking && h("small.aside", null, "does not block");
  const others = gate.evidence.length - 1;
  const more = h("span.tally", { title: others > 0 && `${number(others)} more in its evidence` }, others > 0 && `+${others}`);
  return [badge(gate.status), h("span", null, h("strong.title", null, gate.title), excuse), h("span.gist", null, prose(gate.evidence[0]?.text)), more];
}

function gateDetails(gate) {
  const proofs = gate.evidence.map((proof) => {
    const nodes = proof.nodes.filter((id) => NODE_BY_ID.has(id));
    const names = nodes.slice(0, NAMES_SHOWN).map((id) => lineageLink(id, null, NODE_BY_ID.get(id).name));
    const rest = nodes.length > NAMES_SHOWN && h("span", null, `and ${number(nodes.length - NAMES_SHOWN)} more`);
    const text = h("p", null, prose(proof.text), proof.excused && h("small.aside", null, "does not block"));
    return h("li", null, badge(proof.status), h("div", null, text, names.length > 0 && h("p.names", null, names, rest), proof.command !== gate.command && command(proof.command)));
  });
  const own = DATA.findings.items.filter((item) => DATA.overview.gate_of_rule[item.rule] === gate.id).length;
  const link = own > 0 && h("a", { href: fragment({ view: "findings", gate: gate.id }) }, count(own, "finding"));
  return [h("ul.proofs", null, proofs), facts([["Command", command(gate.command)], ["Findings", link]])];
}

function riskList() {
  const { risks } = DATA.overview;
  if (!risks.length) return h("p.panel.padded", null, "None was found in what was inspected.");
  const [shown, more] = paged(risks, -1, "risks", RISKS_SHOWN);
  const rows = shown.map((risk) => h("li.risk", null, h("span", null, prose(risk.text)), h("span.aside", null, risk.owner ?? "no owner")));
  return [h("ul.panel", null, rows), more];
}
