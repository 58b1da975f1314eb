// Places cards in layers, outwards from the selection. An edge that skips a layer gets a lane, so no card hides it.

const CARD = { narrowest: 150, widest: 300, letter: 7.2, padding: 26, mark: 46, head: 48, row: 28, foot: 4, noteLine: 16, noteLetters: 30, across: 60, apart: 14 };

function layOut(focus, sides) {
  const cards = new Map();
  for (const vertex of new Set(sides.flatMap((side) => side.vertices))) {
    if (!cards.has(vertex.node)) cards.set(vertex.node, { node: vertex.node, rows: [], layer: 0, x: 0, y: 0, ties: [] });
    if (isColumn(vertex)) cards.get(vertex.node).rows.push(vertex);
  }
  for (const card of cards.values()) {
    const note = card.node.kind === "gap" && Math.min(Math.ceil(card.node.gap.length / CARD.noteLetters), 4) * CARD.noteLine;
    const body = note || (card.rows.length && card.rows.length * CARD.row + CARD.foot);
    Object.assign(card, { width: widthOf(card, isColumn(focus)), height: CARD.head + body });
  }
  const portOf = (vertex) => {
    const box = cards.get(vertex.node);
    return { box, offset: isColumn(vertex) ? CARD.head + (box.rows.indexOf(vertex) + 0.5) * CARD.row : CARD.head / 2 };
  };
  const wires = sides.flatMap((side) => layOutSide(side, focus, cards, portOf));
  return { cards: [...cards.values()], wires, portOf };
}

// A guess from the lengths of the names. One that does not fit is cut, and is whole in its tooltip.
function widthOf({ node, rows }, showsColumns) {
  if (node.kind === "gap") return (CARD.narrowest + CARD.widest) / 2;
  const line = (text, columns) => text.length * CARD.letter + CARD.mark * (columns.some((each) => each.pii) + columns.some((each) => each.gap));
  const lines = [line(node.name, showsColumns ? [] : node.columns), ...rows.map((row) => line(columnLabel(row), [row]))];
  return Math.round(Math.min(Math.max(CARD.narrowest, Math.max(...lines) + CARD.padding), CARD.widest));
}

function layOutSide({ side, vertices, edges }, focus, cards, portOf) {
  const direction = side === "up" ? -1 : 1;
  const boxes = new Set(vertices.filter((each) => each.node !== focus.node).map((each) => cards.get(each.node)));
  const wires = edges.map((edge) => ({ ...edge, direction, ports: [portOf(edge.near), portOf(edge.far)] }));
  const between = wires.filter(({ ports: [near, far] }) => near.box !== far.box && boxes.has(far.box));
  assignLayers(between, boxes.size);
  const lanes = new Map();
  for (const wire of between) {
    const [near, far] = wire.ports;
    wire.ports = [near];
    for (let layer = near.box.layer + 1; layer < far.box.layer; layer += 1) {
      const key = `${wire.near.key} ${layer}`;
      if (!lanes.has(key)) lanes.set(key, { layer, width: 0, height: 0, ties: [] });
      wire.ports.push({ box: lanes.get(key), offset: 0 });
    }
    wire.ports.push(far);
    wire.ports.slice(1).forEach((port, at) => port.box.ties.push([wire.ports[at], port.offset]));
  }
  const layers = groupBy([...boxes, ...lanes.values()], (box) => box.layer);
  let edge = direction > 0 ? cards.get(focus.node).width : 0;
  for (const layer of [...layers.keys()].sort((a, b) => a - b)) {
    const width = layers.get(layer).reduce((most, box) => Math.max(most, box.width), 0);
    edge += direction * (CARD.across + width);
    stack(layers.get(layer), direction > 0 ? edge - width : edge, width);
  }
  return wires;
}

// By the longest path. The number of rounds is bounded, so that even a cycle ends.
function assignLayers(wires, rounds) {
  for (let moved = true; moved && rounds >= 0; rounds -= 1) {
    moved = false;
    for (const { ports: [near, far] } of wires) {
      if (far.box.layer > near.box.layer) continue;
      far.box.layer = near.box.layer + 1;
      moved = true;
    }
  }
}

// Each box wants to be level with what it is tied to. Boxes that would overlap move as one block, centred on their wishes.
function stack(boxes, x, width) {
  for (const box of boxes) {
    const wishes = box.ties.map(([port, offset]) => (port.box.y ?? 0) + port.offset - offset);
    box.wish = wishes.reduce((sum, each) => sum + each, 0) / (wishes.length || 1);
  }
  const blocks = [];
  const top = (block) => block.sum / block.boxes.length;
  for (const box of boxes.sort((a, b) => a.wish - b.wish)) {
    let block = { boxes: [box], sum: box.wish, height: box.height + CARD.apart };
    while (blocks.length && top(blocks.at(-1)) + blocks.at(-1).height > top(block)) {
      const above = blocks.pop();
      above.sum += block.sum - above.height * block.boxes.length;
      above.height += block.height;
      above.boxes.push(...block.boxes);
      block = above;
    }
    blocks.push(block);
  }
  for (const block of blocks) {
    let y = Math.round(top(block));
    for (const box of block.boxes) {
      Object.assign(box, { x, y, width });
      y += box.height + CARD.apart;
    }
  }
}

function wirePath({ ports, direction }) {
  const [left, right] = [(port) => port.box.x, (port) => port.box.x + port.box.width];
  const [leaves, enters] = direction > 0 ? [right, left] : [left, right];
  const level = (port) => port.box.y + port.offset;
  const [first, last] = [ports[0], ports.at(-1)];
  let [x, y] = [leaves(first), level(first)];
  let path = `M${x} ${y}`;
  // An incremental model can compute one of its columns from another.
  if (first.box === last.box) return `${path}c${24 * direction} 0 ${24 * direction} ${level(last) - y} 0 ${level(last) - y}`;
  for (const port of ports.slice(1)) {
    const middle = (x + enters(port)) / 2;
    path += `C${middle} ${y} ${middle} ${level(port)} ${enters(port)} ${level(port)}`;
    [x, y] = [leaves(port), level(port)];
    if (port !== last) path += `H${x}`;
  }
  return path;
}
