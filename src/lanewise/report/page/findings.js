// One function: its findings, and the plan of the chosen one.

let heldNode = null; // the node whose lanes stay listed

function showLanes(pack, node, holds) {
  if (heldNode && !holds) return;
  heldNode = holds && node !== heldNode ? node : null;
  mark(byId("graph").querySelectorAll(".node"), heldNode);
  if (!pinned) link(pack?.places ?? []);
  if (!pack) return; // the list stays, so that the pointer can reach it
  const lanes = pack.lanes.map((text, lane) => `${lane}: ${text || "(idle)"}${pack.outside.includes(lane) ? "  (used outside)" : ""}`);
  const cost = pack.cut ? "left scalar: it cost more than it saved" : `replaces ${pack.before}, costs ${pack.after}`;
  byId("lanes").textContent = [`${pack.kind} ${pack.type}, ${cost}`, ...lanes].join("\n");
}

// The way through a vectorized loop: its checks, its lanes and its tail.
function drawLoop({ lanes, checks, tail }) {
  const step = (className, title, ...children) => element("li", { className }, element("b", {}, title), ...children);
  const cells = Array.from({ length: lanes }, (_, lane) => element("span", {}, lane ? `i+${lane}` : "i"));
  const tests = checks.length ? [...checks, "If one fails, the scalar loop runs."] : ["Only that there are enough iterations."];
  return element(
    "ol",
    { className: "way" },
    step("move", "checks", ...tests.map((each) => element("p", {}, each))),
    step("pack", `${lanes} lanes`, element("div", { className: "cells" }, ...cells)),
    step("constant", "tail", ...tail.split("; ").map((each) => element("p", {}, each))),
  );
}

function choose(finding, card) {
  chosen = finding;
  heldNode = null;
  mark(byId("findings").querySelectorAll(".finding"), card);
  if (card) byId("findings").scrollTop = Math.min(Math.max(byId("findings").scrollTop, card.offsetTop + card.offsetHeight - byId("findings").clientHeight), card.offsetTop - 10);
  byId("plan").classList.toggle("bare", !finding?.packs.length);
  byId("plan-title").textContent = finding?.loop ? "the loop" : finding?.missed ? "the plan that came closest" : "the plan";
  byId("lanes").hidden = !finding?.packs.length;
  byId("lanes").textContent = "Point at a node for its lanes.\nA click or Enter keeps them here.";
  const room = byId("graph");
  room.replaceChildren();
  if (finding?.packs.length) room.append(drawGraph(finding.packs, room, showLanes));
  else room.append(finding?.loop?.tail ? drawLoop(finding.loop) : note(finding?.headline ?? "There is no plan to show."));
  room.scrollTo(finding?.packs.length ? room.scrollWidth : 0, finding?.packs.length ? (room.scrollHeight - room.clientHeight) / 2 : 0);
  paintChosen(PANES);
  revealChosen();
}

function cardFor(finding) {
  const where = finding.places.length ? `line ${finding.places[0][0]}: ` : "";
  const details = finding.details.flatMap(([label, text]) => [element("dt", {}, label), element("dd", { className: label }, text)]);
  const className = finding.missed ? "finding missed" : "finding";
  return element("article", { className }, element("button", {}, where + finding.headline), element("dl", {}, ...details));
}

async function unpacked(entry) {
  const bytes = Uint8Array.from(atob(entry.detail), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function showFunction(entry, detail, number, line) {
  const remember = (pinnedLine) => history.replaceState(null, "", addressOf(entry, number, ...(pinnedLine ? [pinnedLine] : [])));
  byId("name").textContent = entry.name;
  byId("where").textContent = entry.where + (entry.symbol === entry.name ? "" : ` \u00b7 ${entry.symbol}`);
  const cards = detail.findings.map(cardFor);
  cards.forEach((card, at) => {
    card.onclick = () => {
      number = at;
      pin(null);
      choose(detail.findings[at], card);
      remember();
    };
  });
  byId("findings").replaceChildren(...cards, ...detail.notes.map((each) => note(each)));
  [chosen, pinned, packs] = [null, null, detail.findings.flatMap((each) => (each.missed ? [] : each.packs.filter((pack) => !pack.cut)))];
  fill(PANES[0], detail.source);
  PANES[0].scrollTo(0, 0);
  offerListings("left", detail.listings, 0);
  offerListings("right", detail.listings, 1);
  listenToPanes(remember);
  choose(detail.findings[number], cards[number]);
  if (line) pin(PANES[0].querySelector(`[data-line="${line}"]`));
}
