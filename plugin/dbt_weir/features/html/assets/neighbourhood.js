// Chooses what is drawn around the selection. The rest is folded, and says how much it is.

const FAN = 6;
const SIDE_BUDGET = { columns: 24, models: 12 };

// `unfolded` has the keys of the vertices whose every neighbour was asked for.
function neighbourhood(focus, side, unfolded) {
  const shown = new Map([[focus, 0]]);
  const depthLimit = isColumn(focus) ? Infinity : 2;
  let budget = SIDE_BUDGET[isColumn(focus) ? "columns" : "models"];
  const around = new Map();
  const next = (vertex) => around.get(vertex) ?? around.set(vertex, neighbours(vertex, side)).get(vertex);
  // Breadth first, and before anything is unfolded, so that unfolding never takes a card away.
  for (const [vertex, depth] of shown) {
    const fresh = next(vertex).filter(([each]) => !shown.has(each));
    for (const [each] of depth < depthLimit ? fresh.slice(0, Math.min(FAN, budget)) : []) {
      shown.set(each, depth + 1);
      budget -= 1;
    }
  }
  for (const vertex of shown.keys()) {
    for (const [each] of unfolded.has(vertex.key) ? next(vertex) : []) if (!shown.has(each)) shown.set(each, Infinity);
  }
  const edges = [];
  const folds = new Map();
  for (const near of shown.keys()) {
    const drawn = next(near).filter(([far]) => shown.has(far));
    for (const [far, flow] of drawn) edges.push({ near, far, flow });
    const hidden = next(near).length - drawn.length;
    if (hidden || (unfolded.has(near.key) && drawn.length)) folds.set(near, hidden);
  }
  return { side, vertices: [...shown.keys()], edges, folds };
}
