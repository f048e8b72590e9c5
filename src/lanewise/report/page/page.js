// The list of functions, and what the address shows: the overview, or one function.

function linkTo(entry) {
  return element(
    "a",
    { href: addressOf(entry), title: entry.symbol, tabIndex: -1 },
    element("span", {}, entry.name),
    element("span", { className: "gains" }, entry.gained ? `+${entry.gained}` : ""),
    element("span", { className: "misses" }, entry.missed ? `\u2212${entry.missed}` : ""),
  );
}

const links = data.functions.map(linkTo);

// The list is one stop for the Tab key.
function narrowList() {
  const wanted = searched();
  data.functions.forEach((entry, number) => {
    links[number].hidden = !holds(wanted, entry.name, entry.symbol, entry.where) && !inlinedIn(entry, wanted).length;
    links[number].tabIndex = -1;
  });
  const shown = links.filter((each) => !each.hidden);
  if (shown.length) (shown.find((each) => each.ariaCurrent === "true") ?? shown[0]).tabIndex = 0;
}

function showOverview(settings, missing) {
  if (settings) {
    byId("filter").value = settings.get("q") ?? "";
    for (const each of filters) each.value = [...each.options].find(({ value }) => value === settings.get(each.name))?.value ?? "";
  }
  mark(links, null);
  [byId("overview").hidden, byId("detail").hidden] = [false, true];
  byId("home").href = overviewAddress();
  narrowList();
  showRows();
  if (missing) byId("notice").replaceChildren(...whereabouts(missing.toLowerCase(), true));
}

async function follow() {
  const address = location.hash, [name, finding, line] = address.slice(1).split("/");
  if (!name || name.startsWith("?")) return showOverview(new URLSearchParams(address.slice(1)));
  const id = new URLSearchParams(`id=${name}`).get("id"); // which takes a broken escape as it is
  const named = data.functions.filter((each) => [each.symbol, each.name].includes(id));
  const entry = data.functions.find((each) => each.id.toWellFormed() === id) ?? (named.length === 1 && named[0]);
  if (!entry) return named.length ? showOverview(new URLSearchParams({ q: id, show: "all" })) : showOverview(null, id);
  const detail = await unpacked(entry), link = links[data.functions.indexOf(entry)];
  if (location.hash !== address) return;
  const leavesFocus = byId("overview").contains(document.activeElement);
  [byId("overview").hidden, byId("detail").hidden] = [true, false];
  showFunction(entry, detail, Number(finding) || 0, Number(line));
  mark(links, link);
  narrowList();
  byId("functions").scrollTop = Math.min(Math.max(byId("functions").scrollTop, link.offsetTop + 24 - byId("functions").clientHeight), link.offsetTop);
  if (leavesFocus) byId("name").focus();
}

function search() {
  if (byId("overview").hidden) history.pushState(null, "", overviewAddress());
  else history.replaceState(null, "", overviewAddress());
  showOverview();
}

byId("functions").append(...links);
byId("functions").onkeydown = (event) => {
  const shown = links.filter((each) => !each.hidden), step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  event.preventDefault();
  shown[shown.indexOf(event.target) + step]?.focus();
};
document.onkeydown = (event) => {
  if (event.key === "Escape") showLanes(null, heldNode, true);
  if (event.key !== "/" || event.target === byId("filter")) return;
  event.preventDefault();
  byId("filter").focus();
};
document.title = `${data.title} \u00b7 lanewise`;
byId("title").textContent = data.title;
byId("filter").oninput = byId("filters").onchange = search;
window.onhashchange = follow;
follow();
