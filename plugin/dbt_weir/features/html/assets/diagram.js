// Draws a laid-out neighbourhood: the cards are HTML, for the keyboard and screen readers, and the wires are SVG.

function drawDiagram(focus, sides, { cards, wires }) {
  const isPersonal = ({ near, far, flow }) => (flow === "read" ? near.pii || far.pii : near.pii && far.pii && flow !== "counted");
  const looksOf = (wire) => `${wire.flow} ${isPersonal(wire) ? "personal" : ""}`;
  const paths = [...groupBy(wires, looksOf)].map(([looks, alike]) => svg("path", { class: looks, d: alike.map(wirePath).join("") }));
  // Tab goes to the selection first, and then layer by layer.
  const order = (a, b) => Math.abs(a.x) - Math.abs(b.x) || a.x - b.x || a.y - b.y;
  const drawn = [...cards].sort(order).map((card) => drawCard(card, focus, sides));
  return [svg("svg", { class: "wires", "aria-hidden": "true" }, paths), drawn];
}

function drawCard({ node, rows, x, y, width, height }, focus, sides) {
  const style = { left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${height}px` };
  if (node.kind === "gap") {
    const title = h("strong", null, icon("unsure"), node.name);
    return h("div.card.gap", { style, title: node.gap }, title, h("p", null, prose(node.gap)));
  }
  const entry = (vertex, size, content) => {
    const attributes = { href: vertexHref(vertex), title: fullName(vertex), "data-key": vertex.key, "aria-current": vertex === focus && "true" };
    const link = h("a", attributes, content);
    return h("div.entry", { class: isColumn(vertex) ? "column" : "head", style: { height: `${size}px` } }, link, sides.map((side) => foldButton(vertex, side)));
  };
  const title = h("span.label", null, h("small", null, kindOf(node)), h("strong", null, node.name));
  const head = entry(node, CARD.head, [title, !isColumn(focus) && marksOf(node)]);
  const columns = rows.map((column) => entry(column, CARD.row, [h("span.label", null, columnLabel(column)), marksOf(column)]));
  return h("div.card", { class: node === focus.node && "chosen", style, role: "group", "aria-label": node.name }, head, columns);
}

function kindOf(node) {
  return [node.kind === "model" ? node.materialized : node.kind, node.published && "published"].filter(Boolean).join(" · ");
}

function marksOf(vertex) {
  const columns = isColumn(vertex) ? [vertex] : vertex.columns;
  const mark = (tone, label, text) => h("span.mark", { class: tone, role: "img", "aria-label": label, title: label }, icon(tone), text);
  const personal = columns.filter((column) => column.pii).length;
  return [
    personal > 0 && mark("personal", isColumn(vertex) ? `personal data: ${vertex.pii}` : count(personal, "personal column"), isColumn(vertex) ? "PII" : number(personal)),
    columns.some((column) => column.gap) && mark("unsure", "lineage is incomplete", "gap"),
  ];
}

function foldButton(vertex, { side, folds }) {
  if (!folds.has(vertex)) return null;
  const hidden = folds.get(vertex);
  const what = `${side}stream of ${fullName(vertex)}`;
  const label = hidden ? `Show ${number(hidden)} more ${what}` : `Fold what is ${what}`;
  const onclick = () => go({ [side]: toggled(route().getAll(side), vertex.key) });
  const attributes = { type: "button", class: side, "data-key": `${side} ${vertex.key}`, "aria-expanded": String(!hidden), "aria-label": label, title: label, onclick };
  return h("button.fold", attributes, hidden ? `+${number(hidden)}` : "−");
}
