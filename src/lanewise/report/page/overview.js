// All findings in order of their cost, with the search and the filters.

const PAGE_OF_ROWS = 100;
const filters = byId("filters").elements;

const searched = () => byId("filter").value.trim().toLowerCase();
const holds = (wanted, ...texts) => texts.some((each) => each.toLowerCase().includes(wanted));
const inlinedIn = (entry, wanted) => (wanted ? entry.inlined.filter((name) => holds(wanted, name) || bare(wanted) === bare(name).toLowerCase()) : []);

function isWanted(row, wanted) {
  const entry = data.functions[row.function], { show, kind, cause, unit } = filters;
  const byState = { "": row.cause, advice: row.cause && row.advice, vectorized: !row.cause, all: true }[show.value];
  if (!byState || (kind.value && row.isLoop !== (kind.value === "loops"))) return false;
  if ((cause.value && row.cause !== cause.value) || (unit.value && entry.unit !== unit.value)) return false;
  return holds(wanted, entry.name, entry.symbol, row.where, row.headline) || inlinedIn(entry, wanted).length > 0;
}

function rowFor(row) {
  const entry = data.functions[row.function];
  const share = element("span", { className: "share" }, row.share && row.share < 0.0005 ? "<0.1%" : `${(100 * row.share).toFixed(1)}%`);
  const link = element("a", { href: addressOf(entry, row.finding) }, element("b", {}, entry.name), " ", element("span", { className: "note" }, row.where));
  const said = element("div", {}, link, element("div", { className: row.cause ? "misses" : "gains" }, row.headline));
  if (row.advice) said.append(element("div", { className: "advice" }, row.advice));
  return element("li", {}, share, said);
}

// Says where the code of a function has gone that is not there by that name.
function whereabouts(wanted, isLink) {
  const hosts = data.functions.filter((each) => inlinedIn(each, wanted).some((name) => !isLink || bare(name).toLowerCase() === bare(wanted)));
  const names = [...new Set(hosts.flatMap((each) => inlinedIn(each, wanted)))];
  const links = hosts.slice(0, 30).flatMap((each, at) => [at ? ", " : "", element("a", { href: addressOf(each) }, each.name)]);
  if (hosts.length && (isLink || names.length < 4)) return [`${isLink ? names.find((each) => bare(each).toLowerCase() === bare(wanted)) : names.join(", ")}: inlined into `, ...links, hosts.length > 30 ? ` and ${hosts.length - 30} more.` : "."];
  return isLink ? ["This report has no function by the name in the link."] : [];
}

function showRows(count = PAGE_OF_ROWS) {
  const wanted = searched(), rows = data.rows.filter((row) => isWanted(row, wanted));
  byId("ranking").textContent = `${rows.length} of ${data.rows.length} findings, ${data.ranking}`;
  byId("rows").replaceChildren(...rows.slice(0, count).map(rowFor));
  Object.assign(byId("more"), { hidden: rows.length <= count, onclick: () => showRows(count + 5 * PAGE_OF_ROWS) });
  byId("notice").replaceChildren(...whereabouts(wanted, false));
}

function overviewAddress() {
  const given = [["q", byId("filter").value], ...[...filters].map(({ name, value }) => [name, value])].filter(([, value]) => value);
  return given.length ? `#?${new URLSearchParams(given)}` : "#";
}

function listUnits() {
  const cells = (tag, ...texts) => element("tr", {}, ...texts.map((each) => element(tag, {}, each)));
  const rows = data.units.map(({ name, error }) => {
    const own = data.functions.filter((each) => each.unit === name), sum = (of) => `${own.reduce((total, each) => total + of(each), 0)}`;
    const link = element("a", { href: `#?${new URLSearchParams({ unit: name })}` }, name);
    const loops = `${sum((each) => each.loops[0])} of ${sum((each) => each.loops[1])}`;
    return error ? cells("td", name, "", "", `left out: ${error}`) : cells("td", link, sum((each) => each.gained), sum((each) => each.missed), loops);
  });
  const failed = data.units.filter((each) => each.error).length;
  byId("units").hidden = filters.unit.parentElement.hidden = !rows.length;
  byId("units").firstChild.textContent = `${rows.length} sources${failed ? `, of which ${failed} could not be compiled` : ""}`;
  byId("units").lastChild.append(cells("th", "source", "vectorized", "missed", "loops with vectors"), ...rows);
}

filters.cause.append(...[...new Set(data.rows.map((each) => each.cause))].filter(Boolean).sort().map((each) => new Option(each)));
filters.unit.append(...data.units.map(({ name }) => new Option(name, name)));
byId("summary").textContent = data.functions.length ? data.summary : "The file defines no functions.";
listUnits();
