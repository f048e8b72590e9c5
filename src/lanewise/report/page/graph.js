// Draws a plan's graph. Values flow from left to right.

const NODE = { width: 124, height: 46, gapX: 26, gapY: 8, margin: 10 };
const LEAST_SCALE = 0.7;
const TONES = { shuffle: "move", gather: "gather", broadcast: "gather", constant: "constant" };

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

// Each node's distance from the roots. An edge that closes a cycle, through a phi, does not count.
function depthsOf(packs) {
  const order = [], seen = new Set(), used = new Set(packs.flatMap((pack) => pack.operands));
  const numbers = [...packs.keys()];
  for (const root of [...numbers.filter((number) => !used.has(number)), ...numbers]) {
    const stack = [[root, false]];
    while (stack.length) {
      const [number, done] = stack.pop();
      if (done) order.push(number);
      else if (!seen.has(number)) {
        seen.add(number);
        stack.push([number, true], ...packs[number].operands.map((each) => [each, false]).reverse());
      }
    }
  }
  const depths = packs.map(() => 0), rank = new Map(order.map((number, index) => [number, index]));
  for (const number of [...order].reverse())
    for (const each of packs[number].operands)
      if (rank.get(each) < rank.get(number)) depths[each] = Math.max(depths[each], depths[number] + 1);
  return [depths, order];
}

// A node sits level with its users where there is room.
function layOut(packs) {
  const [depths, order] = depthsOf(packs), columns = [], users = packs.map(() => []), rows = [];
  for (const number of order) {
    (columns[depths[number]] ??= []).push(number);
    for (const each of packs[number].operands) users[each].push(number);
  }
  for (const column of columns) {
    const wishes = column.map((number) => {
      const placed = users[number].map((each) => rows[each]).filter((row) => row !== undefined);
      return [placed.reduce((sum, row) => sum + row, 0) / (placed.length || 1), number];
    });
    let next = -Infinity, drift = 0;
    for (const [wish, number] of wishes.sort((one, other) => one[0] - other[0])) {
      rows[number] = Math.max(wish, next);
      next = rows[number] + 1;
      drift += (rows[number] - wish) / column.length;
    }
    for (const number of column) rows[number] -= drift;
  }
  const top = Math.min(...rows);
  return packs.map((_, number) => ({
    x: NODE.margin + (columns.length - 1 - depths[number]) * (NODE.width + NODE.gapX),
    y: NODE.margin + (rows[number] - top) * (NODE.height + NODE.gapY),
  }));
}

function drawEdge(from, to, isCut) {
  const [x1, y1, x2, y2] = [from.x + NODE.width, from.y + NODE.height / 2, to.x, to.y + NODE.height / 2];
  const [bend, sag] = x2 > x1 ? [(x2 - x1) / 2, 0] : [60, NODE.height];
  const d = `M${x1},${y1} C${x1 + bend},${y1 + sag} ${x2 - bend},${y2 + sag} ${x2},${y2}`;
  return shape("path", { d, class: isCut ? "edge cut" : "edge" });
}

function drawNode(pack, { x, y }) {
  const inner = NODE.width - 12, count = pack.lanes.length || Number(/^<(\d+)/.exec(pack.type)?.[1] ?? 1);
  const lanes = Array.from({ length: count }, (_, lane) => {
    const state = pack.outside.includes(lane) ? "outside" : pack.lanes[lane] === "" ? "idle" : "";
    return shape("rect", { x: 6 + (lane * inner) / count, y: 35, width: inner / count - 1, height: 6, class: `lane ${state}` });
  });
  const cost = pack.cut ? "cut" : pack.before ? `${pack.before}\u2192${pack.after}` : `+${pack.after}`;
  return shape(
    "g",
    { class: `node ${pack.cut ? "cut" : TONES[pack.kind] ?? "pack"}`, transform: `translate(${x},${y})`, tabindex: 0 },
    shape("rect", { class: "box", width: NODE.width, height: NODE.height, rx: 4 }),
    shape("text", { x: 6, y: 15, "font-weight": "bold" }, pack.kind.slice(0, 16 - cost.length)),
    shape("text", { x: NODE.width - 6, y: 15, "text-anchor": "end" }, cost),
    shape("text", { x: 6, y: 29, class: "faint" }, pack.type),
    ...lanes,
  );
}

// `point` is told the pack under the pointer, or null when there is none; its node; and whether that is clicked.
function drawGraph(packs, room, point) {
  const places = layOut(packs);
  const width = Math.max(...places.map((each) => each.x)) + NODE.width + NODE.margin;
  const height = Math.max(...places.map((each) => each.y)) + NODE.height + 2 * NODE.margin;
  const scale = Math.max(Math.min(1, room.clientWidth / width, room.clientHeight / height), LEAST_SCALE);
  const size = { width: Math.floor(width * scale), height: Math.floor(height * scale) };
  const svg = shape("svg", { viewBox: `0 0 ${width} ${height}`, ...size });
  packs.forEach((pack, number) => {
    for (const each of pack.operands) svg.append(drawEdge(places[each], places[number], pack.cut || packs[each].cut));
  });
  packs.forEach((pack, number) => {
    const node = svg.appendChild(drawNode(pack, places[number]));
    node.onmouseenter = node.onfocus = () => point(pack, node, false);
    node.onmouseleave = node.onblur = () => point(null, node, false);
    node.onclick = () => point(pack, node, true);
    node.onkeydown = ({ key }) => key === "Enter" && point(pack, node, true);
  });
  return svg;
}
