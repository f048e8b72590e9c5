// The source and the two listings, and what lights up in them.

const PANES = ["source", "left", "right"].map((id) => byId(id).querySelector(".code"));
const VECTOR = /<\d+ x |[xyz]mm\d.*[xyz]mm\d|\bv\d+\.\d+[bhsd]\b/, SCALAR_FLOAT = /^\s*v?\w+s[sd]\s/;
const ROW = 18; // pixels
let chosen = null; // the finding whose plan is shown
let pinned = null; // the row that stays lit
let packs = []; // of all the function's plans. A vector instruction has the place of only one of its lanes

// `before` is the listing that this one was made from: the lines that it lacks are marked.
function fill(pane, lines, before) {
  const rows = element("div", { className: "rows" }), old = before && new Set(before.map(([text]) => text));
  for (const [text, line, column] of lines) {
    const row = rows.appendChild(element("div", {}, text));
    row.classList.toggle("vector", pane !== PANES[0] && VECTOR.test(text) && !SCALAR_FLOAT.test(text));
    row.classList.toggle("changed", Boolean(old) && !old.has(text));
    if (line) Object.assign(row.dataset, { line, column });
  }
  if (!lines.length) rows.append(note("The source is not at hand."));
  pane.replaceChildren(rows);
}

// Give `className` to the rows at `places`. A source row, and any row if `wholeLines`, matches by its line alone.
function paint(className, places, wholeLines, panes = PANES) {
  const lines = new Set(places.map(([line]) => `${line}`)), exact = new Set(places.map(String));
  for (const pane of panes)
    for (const row of pane.querySelectorAll("[data-line]")) {
      const { line, column } = row.dataset;
      row.classList.toggle(className, wholeLines || pane === PANES[0] ? lines.has(line) : exact.has(`${line},${column}`));
    }
}

function reveal(selectors, panes) {
  for (const pane of panes) {
    const rows = selectors.map((each) => [...pane.querySelectorAll(each)]).find((each) => each.length) ?? [];
    const isSeen = (row) => row.offsetTop >= pane.scrollTop && row.offsetTop + ROW <= pane.scrollTop + pane.clientHeight;
    if (rows.length && !rows.some(isSeen)) pane.scrollTop = rows[0].offsetTop - pane.clientHeight / 4;
  }
}

// Light up `places`, and with a source line also the vector instructions that it is a lane of.
function link(places, origin, moves = true) {
  const lines = new Set(places.map(([line]) => Number(line)));
  const shared = origin ? packs.filter((pack) => pack.places.some(([line]) => lines.has(line))) : [];
  const others = new Set(shared.flatMap((pack) => pack.places.map(String)));
  paint("near", places, true);
  paint("exact", places, origin === PANES[0]);
  for (const pane of PANES.slice(1))
    for (const row of pane.querySelectorAll(".vector[data-line]"))
      if (others.has(`${row.dataset.line},${row.dataset.column}`)) row.classList.add("near");
  if (moves) reveal([".exact", ".near"], PANES.filter((each) => each !== origin));
}

const placesOf = (row) => (row?.dataset.line ? [[row.dataset.line, row.dataset.column]] : []);

function pin(row) {
  pinned?.classList.remove("pinned");
  pinned = row;
  row?.classList.add("pinned");
  link(placesOf(row), row?.closest(".code"));
  if (row) reveal([".pinned"], [row.closest(".code")]);
}

function paintChosen(panes) {
  byId("panes").style.setProperty("--tone", chosen?.missed ? "var(--miss)" : "var(--gain)");
  paint("concerned", chosen?.places ?? [], false, panes);
  paint("culprit", chosen?.culprits ?? [], false, panes);
}

// A finding's own line comes into view, not that of an inlined helper which happens to stand higher.
function revealChosen() {
  const own = chosen?.places.length ? [`[data-line="${chosen.places[0][0]}"]`] : [];
  reveal(own, PANES.slice(0, 1));
  reveal([".culprit", ...own, ".concerned"], PANES.slice(1));
}

// Another listing takes the place of the pane's. The code at its top stays there.
function exchange(pane, lines, before) {
  const old = [...pane.querySelectorAll(".rows > div")], first = Math.floor(pane.scrollTop / ROW), left = pane.scrollLeft;
  const numbers = new Map(); // -1 for a line that is there twice
  lines.forEach(([text], number) => numbers.set(text, numbers.has(text) ? -1 : number));
  const kept = old.findIndex((row, number) => number >= first && numbers.get(row.textContent) >= 0);
  const top = pane.scrollTop + (kept < 0 || !first ? 0 : (numbers.get(old[kept].textContent) - kept) * ROW);
  if (pane.contains(pinned)) pinned = null;
  fill(pane, lines, before);
  pane.scrollTo(left, top);
  paintChosen([pane]);
  link(placesOf(pinned), pinned?.closest(".code"), false);
}

function offerListings(id, listings, wanted) {
  const steps = listings.filter(({ name }) => name !== "assembly"), passes = steps.slice(1);
  const views = [["scalar IR", listings[0]], ["vector IR", passes.at(-1)], ["assembly", listings.find(({ name }) => name === "assembly")]];
  const menu = element("select", { hidden: !passes.length, ariaLabel: "The function after a pass" }, new Option("after a pass", ""));
  menu.append(...passes.map(({ name }, number) => new Option(`after ${name}`, number)));
  const pane = byId(id).querySelector(".code");
  const view = (listing, control, before) => {
    mark([...buttons, menu], control);
    if (control !== menu) menu.value = "";
    exchange(pane, listing.lines, before?.lines);
  };
  const buttons = views.filter(([, listing]) => listing).map(([label, listing]) => {
    const button = element("button", { onclick: () => view(listing, button) }, label);
    return button;
  });
  menu.onchange = () => menu.value && view(passes[menu.value], menu, steps[menu.value]);
  byId(id).querySelector(".bar").replaceChildren(...buttons, menu);
  pane.replaceChildren();
  (buttons[wanted] ?? buttons[0]).click();
}

// `pinnedLine` is told each source line that the user pins, and nothing when none is.
function listenToPanes(pinnedLine) {
  for (const pane of PANES) {
    const choose = (row) => {
      pin(row);
      pinnedLine(pane === PANES[0] ? row?.dataset.line : undefined);
    };
    pane.onmouseover = ({ target }) => pinned || link(placesOf(target), pane);
    pane.onmouseleave = () => pinned || link([]);
    pane.onclick = ({ target }) => target.dataset.line && choose(target === pinned ? null : target);
    pane.onkeydown = (event) => {
      const rows = [...pane.querySelectorAll("[data-line]")], step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (event.key === "Escape") choose(null);
      if (!step || !rows.length) return;
      event.preventDefault();
      const at = rows.indexOf(pinned), seen = rows.find((row) => row.offsetTop >= pane.scrollTop);
      choose(at < 0 ? seen ?? rows[0] : rows[at + step] ?? pinned);
    };
  }
}
