// Shows one function at a time, so that the page stays quick however many there are.

const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const PANES = ["source", "left", "right"].map((id) => byId(id).querySelector(".code"));
const VECTOR = /<\d+ x |[xyz]mm\d.*[xyz]mm\d|\bv\d+\.\d+[bhsd]\b/, SCALAR_FLOAT = /^\s*v?\w+s[sd]\s/;
let chosen = null; // the finding whose graph is shown

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function mark(items, attribute, one) {
  for (const item of items) item.setAttribute(attribute, item === one);
}

// Code

function fill(pane, lines, isSource) {
  const rows = element("div", { className: "rows" });
  for (const [text, line, column] of lines) {
    const isVector = !isSource && VECTOR.test(text) && !SCALAR_FLOAT.test(text);
    const row = rows.appendChild(element("div", { className: isVector ? "vector" : "" }, text));
    if (line) Object.assign(row.dataset, { line, column });
  }
  if (!lines.length) rows.append(element("p", { className: "note" }, "The source is not at hand."));
  pane.replaceChildren(rows);
  pane.scrollTo(0, 0);
}

// Give `className` to the rows at `places`. A source row, and any row if `wholeLines`, matches by its line alone.
function paint(className, places, wholeLines) {
  const lines = new Set(places.map(([line]) => `${line}`)), exact = new Set(places.map(String));
  for (const pane of PANES)
    for (const row of pane.querySelectorAll("[data-line]")) {
      const { line, column } = row.dataset;
      row.classList.toggle(className, wholeLines || pane === PANES[0] ? lines.has(line) : exact.has(`${line},${column}`));
    }
}

function reveal(selectors, except) {
  for (const pane of PANES.filter((each) => each !== except)) {
    const rows = selectors.map((each) => [...pane.querySelectorAll(each)]).find((each) => each.length) ?? [];
    const isSeen = (row) => row.offsetTop >= pane.scrollTop && row.offsetTop + 18 <= pane.scrollTop + pane.clientHeight;
    if (rows.length && !rows.some(isSeen)) pane.scrollTop = rows[0].offsetTop - pane.clientHeight / 4;
  }
}

function link(places, origin) {
  paint("near", places, true);
  paint("exact", places, origin === PANES[0]);
  reveal([".exact", ".near"], origin);
}

function paintChosen() {
  byId("panes").style.setProperty("--tone", chosen?.missed ? "var(--miss)" : "var(--gain)");
  paint("concerned", chosen?.places ?? [], false);
  paint("culprit", chosen?.culprits ?? [], false);
  reveal([".culprit", ".concerned"]);
}

function offerListings(id, listings, wanted) {
  const passes = listings.slice(1).filter(({ name }) => name !== "assembly");
  const views = [["scalar IR", listings[0]], ["vector IR", passes.at(-1)], ["assembly", listings.find(({ name }) => name === "assembly")]];
  const menu = element("select", { hidden: !passes.length, ariaLabel: "The function after a pass" }, new Option("after a pass", ""));
  menu.append(...passes.map(({ name }, number) => new Option(`after ${name}`, number)));
  const view = (listing, control) => {
    mark([...buttons, menu], "aria-current", control);
    if (control !== menu) menu.value = "";
    fill(byId(id).querySelector(".code"), listing.lines, false);
    paintChosen();
  };
  const buttons = views.filter(([, listing]) => listing).map(([label, listing]) => {
    const button = element("button", { onclick: () => view(listing, button) }, label);
    return button;
  });
  menu.onchange = () => menu.value && view(passes[menu.value], menu);
  byId(id).querySelector(".bar").replaceChildren(...buttons, menu);
  (buttons[wanted] ?? buttons[0]).click();
}

// Findings

function showLanes(pack) {
  byId("lanes").hidden = !pack;
  link(pack?.places ?? []);
  if (!pack) return;
  const lanes = pack.lanes.map((text, lane) => `${lane}: ${text || "(idle)"}${pack.outside.includes(lane) ? "  (used outside)" : ""}`);
  const cost = pack.cut ? "left scalar: it cost more than it saved" : `replaces ${pack.before}, costs ${pack.after}`;
  byId("lanes").textContent = [`${pack.kind} ${pack.type}, ${cost}`, ...lanes].join("\n");
}

function choose(finding, card) {
  chosen = finding;
  mark(byId("findings").querySelectorAll(".finding"), "aria-current", card);
  byId("plan-title").textContent = finding?.missed ? "the plan that came closest" : "the plan";
  byId("lanes").hidden = true;
  const room = byId("graph");
  room.replaceChildren();
  room.append(finding?.packs.length ? drawGraph(finding.packs, room, showLanes) : element("p", { className: "note" }, "No packs could be formed."));
  room.scrollTo(room.scrollWidth, (room.scrollHeight - room.clientHeight) / 2);
  paintChosen();
}

function cardFor(finding) {
  const where = finding.places.length ? `line ${finding.places[0][0]}: ` : "";
  const details = finding.details.flatMap(([label, text]) => [element("dt", {}, label), element("dd", { className: label }, text)]);
  const className = finding.missed ? "finding missed" : "finding";
  const card = element("article", { className }, element("button", {}, where + finding.headline), element("dl", {}, ...details));
  card.onclick = () => choose(finding, card);
  return card;
}

// Functions

function show() {
  const number = Math.max(links.findIndex((each) => each.hash === location.hash), 0), shown = data.functions[number];
  mark(links, "aria-current", links[number]);
  links[number].scrollIntoView({ block: "nearest" });
  byId("name").textContent = shown.name;
  byId("where").textContent = shown.where + (shown.symbol === shown.name ? "" : ` \u00b7 ${shown.symbol}`);
  const cards = shown.findings.map(cardFor);
  byId("findings").replaceChildren(...cards, ...shown.notes.map((each) => element("p", { className: "note" }, each)));
  chosen = null;
  fill(PANES[0], shown.source, true);
  offerListings("left", shown.listings, 0);
  offerListings("right", shown.listings, 1);
  choose(shown.findings[0], cards[0]);
}

function linkTo({ name, symbol, findings }) {
  const missed = findings.filter((each) => each.missed).length, gained = findings.length - missed;
  return element(
    "a",
    { href: `#${encodeURIComponent(symbol.toWellFormed())}`, title: symbol },
    element("span", {}, name),
    element("span", { className: "gains" }, gained ? `+${gained}` : ""),
    element("span", { className: "misses" }, missed ? `\u2212${missed}` : ""),
  );
}

const links = data.functions.map(linkTo);
byId("functions").append(...links);
document.title = `${data.title} \u00b7 lanewise`;
byId("title").textContent = data.title;
byId("summary").textContent = data.summary;
byId("filter").oninput = ({ target }) => {
  const wanted = target.value.trim().toLowerCase();
  data.functions.forEach(({ name, symbol }, number) => (links[number].hidden = !`${name} ${symbol}`.toLowerCase().includes(wanted)));
};
for (const pane of PANES) {
  pane.onmouseover = ({ target: { dataset } }) => link(dataset.line ? [[dataset.line, dataset.column]] : [], pane);
  pane.onmouseleave = () => link([]);
}
if (links.length) {
  window.onhashchange = show;
  show();
} else document.querySelector("main").replaceChildren(element("p", { className: "note" }, "The file defines no functions."));
