// What changed since the base, worst first.

function changesView() {
  const { changes } = DATA;
  if (!changes) {
    const advice = "Give an earlier state to see what changed, and for whom: `weir report --base prod-artifacts`.";
    return stillView("Changes", emptyState("unsure", "Not compared", prose(advice)));
  }
  const unseen = changes.gaps.map((gap) => prose(`${gap.name} ${gap.message}: ${gap.help}`.trim()));
  const gaps = unseen.length > 0 && callout("unsure", "Not compared", unseen);
  if (!changes.items.length) {
    const tone = gaps ? "unsure" : "good";
    return stillView("Changes", gaps, emptyState(tone, "No change was seen", "What was compared means what it did in the base."));
  }
  const grade = statusFilter("class", changes.items.map((item) => item.class));
  const closing = facts([["Scan cost", changes.cost], ["Retest with", command(changes.retest)]]);
  return listView({
    title: "Changes",
    lead: `${labelOf(changes.decision)}: ${changes.conclusion}.`,
    before: gaps,
    controls: [searchBox("Search by model, column or words"), grade],
    items: changes.items,
    noun: "change",
    keep(matches) {
      const wanted = grade.value();
      return (item) => item.class === (wanted ?? item.class) && matches(item.subject, item.kind, item.message, item.id);
    },
    draw: changeRows,
    after: closing.firstChild && h("div.panel.padded", null, closing),
  });
}

function changeRows(items) {
  const open = openRows([items[0].id]);
  const [shown, more] = paged(items, items.findLastIndex((item) => open.includes(item.id)));
  const rows = shown.map((item) => {
    const what = h("span.what", null, h("strong", null, item.subject), " ", prose(item.message));
    const outcome = h("span.aside", null, labelOf(item.decision));
    return disclosure(item.id, open, [badge(item.class), what, outcome], () => changeDetails(item));
  });
  return [h("ul.panel", null, rows), more];
}

function changeDetails(item) {
  return facts([
    [labelOf(item.decision), prose(capital(item.why))],
    ["Fix", item.help && h("span.fix", null, prose(capital(item.help)))],
    ["Contract", capital(item.contract)],
    ["Still read by", item.broken],
    ["Retest", item.retest],
    ["Steps", item.steps],
    ["Change", [h("code", null, item.id), ` (${item.kind})`]],
    ["Lineage", lineageLink(item.node, item.column, `Trace ${item.subject}`)],
  ]);
}
