"use strict";
// The page's data, its addresses, and small builders. Strings only ever become text nodes.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const note = (...children) => element("p", { className: "note" }, ...children);

function mark(items, one) {
  for (const item of items) item.setAttribute("aria-current", item === one);
}

// #function/finding/line, or #?q=...&show=... for the overview.
function addressOf(entry, ...more) {
  return "#" + [encodeURIComponent(entry.id.toWellFormed()), ...more].join("/");
}

const bare = (name) => name.replace(/(?<=\w)<.*/, "").split("::").at(-1);
