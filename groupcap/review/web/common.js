// The page's scripts are joined into one, in this order:
//   common.js               what all of them use
//   served.js or mailed.js  the `keeper`: where cards come from, and where decisions go
//   box.js                  the words on a card, which can be typed, accepted and undone
//   titles.js or refinements.js  the `kind` of item: its card, its filters and its orders
//   list.js, viewer.js      the list and the enlarged photo, for any kind and either keeper
//   start.js
"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

// An item's `steps` are the decisions on it, the latest last: each a `kind` and a `value`.
// Its `draft` was typed and not accepted. It has an `element` once its card has been needed.
const items = data.items.map((item, order) => ({ steps: [], ...item, order }));
const itemWith = new Map(items.map((item) => [item.id, item]));
const itemAt = (element) => itemWith.get(element.closest("article")?.dataset.id);
const hasDraft = (item) => item.draft !== undefined;
const lastOf = (steps, kind) => steps.findLast((step) => step.kind === kind);

// Each item has a key of its own in the browser, so that two tabs never overwrite each other.
const keyOf = (item, output = data.keys[0]) => `groupcap ${JSON.stringify([output, item.id])}`;

function stored(key) {
  try {
    return JSON.parse(localStorage.getItem(key));
  } catch {
    return null; // the browser lets this page store nothing
  }
}

function store(key, value) {
  try {
    if (value === undefined) localStorage.removeItem(key);
    else localStorage.setItem(key, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}

// What is wrong, by subject, each with its text and perhaps a remedy. The gravest is shown.
const troubles = new Map();

function complain(subject, trouble) {
  if (trouble) troubles.set(subject, trouble);
  else troubles.delete(subject);
  const all = [troubles.get("saving"), ...troubles.values()].filter(Boolean);
  const first = all.find((each) => !each.isMinor) ?? all[0];
  const [text, button] = byId("trouble").children;
  byId("trouble").hidden = !first;
  if (text.textContent !== first?.text) text.textContent = first?.text ?? "";
  Object.assign(button, { hidden: !first?.act, textContent: first?.remedy, onclick: first?.act });
}
