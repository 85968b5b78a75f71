"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

for (const image of document.querySelectorAll("img[data-photo]")) {
  image.src = data.photos[image.dataset.photo];
}

// A card's `work` is what the reviewer has done to it: the title that was `accepted`, the suggestion
// that it was accepted `against`, and a `draft` that was typed and not accepted.
const cards = [...document.querySelectorAll("article")].map((element, order) => ({
  ...element.dataset,
  element,
  order,
  group: data.groups[order],
  field: element.querySelector("input"),
  confidence: Number(element.dataset.confidence),
  work: {},
}));
const reviewable = cards.filter((card) => card.field);

// An acceptance lapses when a new run suggests something else, unless that is the accepted title.
function titleOf({ work, suggested }) {
  return [work.against, work.accepted].includes(suggested) ? work.accepted : undefined;
}
const isAccepted = (card) => titleOf(card) !== undefined;
const hasLapsed = (card) => card.work.accepted !== undefined && !isAccepted(card);
const hasDraft = (card) => card.work.draft !== undefined;

// ---- Storage. Each card has a key of its own, so that two tabs never overwrite each other.

const keyOf = (card, output = data.output) =>
  `groupcap ${JSON.stringify([output, card.group.group_id])}`;

function stored(key) {
  try {
    return JSON.parse(localStorage.getItem(key));
  } catch {
    return null; // the browser lets this file store nothing
  }
}

function recall() {
  // Earlier releases stored work under the page's folder, and the first as one list.
  const folder = decodeURIComponent(location.pathname).replace(/\/[^/]*$/, "");
  const ofFirstRelease = new Map(stored(`groupcap ${folder}`));
  for (const card of reviewable) {
    const accepted = ofFirstRelease.get(card.group.group_id);
    card.work = stored(keyOf(card)) ?? stored(keyOf(card, folder)) ?? card.work;
    if (accepted && !stored(keyOf(card))) card.work = { accepted, ...card.work };
    reset(card);
  }
  count();
}

function record(card, work) {
  card.work = work;
  try {
    localStorage.setItem(keyOf(card), JSON.stringify(work));
  } catch {
    addEventListener("beforeunload", warnBeforeLeaving);
  }
  draw(card);
  count();
}

function warnBeforeLeaving(event) {
  event.preventDefault();
}

// ---- Deciding

function decide(card, title) {
  record(card, title ? { accepted: title, against: card.suggested } : {});
  reset(card);
}

function type(card) {
  const isSame = card.field.value.trim() === (titleOf(card) ?? card.suggested);
  record(card, { ...card.work, draft: isSame ? undefined : card.field.value });
}

function reset(card) {
  const text = card.work.draft ?? titleOf(card) ?? card.suggested;
  if (card.field.value !== text) card.field.value = text;
  draw(card);
}

function draw(card) {
  const part = (selector) => card.element.querySelector(selector);
  const [title, isSettled] = [titleOf(card), isAccepted(card) && !hasDraft(card)];
  card.element.classList.toggle("accepted", isSettled);
  part("h2").textContent = title ?? card.suggested;
  part(".was").hidden = [undefined, card.suggested].includes(title);
  part(".accept").textContent = isSettled ? "Accepted" : "Accept";
  part(".undo").disabled = !isAccepted(card) && !hasDraft(card) && !hasLapsed(card);
  part(".draft").hidden = !hasDraft(card);
  part(".lapsed").hidden = !hasLapsed(card);
  part(".lapsed button").textContent = card.work.accepted ?? "";
}

function count() {
  const [accepted, drafts] = [isAccepted, hasDraft].map((test) => reviewable.filter(test).length);
  byId("left").textContent = `${cards.filter(filters.open).length} to review`;
  for (const option of byId("show").options) {
    option.label = `${option.text} (${cards.filter(filters[option.value]).length})`;
  }
  byId("download").disabled = !accepted;
  byId("download").textContent = accepted ? `Download ${accepted} accepted` : "Download";
  byId("drafts").hidden = !drafts;
  byId("drafts").textContent = `${drafts} typed but not accepted`;
}

function focusFrom(position) {
  const next = cards.slice(position).find((card) => card.field && !card.element.hidden);
  next?.element.scrollIntoView({ block: "start" });
  (next?.field ?? byId("download")).focus();
  next?.field.select();
}

function download() {
  const lines = cards.filter(isAccepted).map((card) => {
    const { group_id, targets, references } = card.group;
    const [caption, refines] = [titleOf(card), card.group.refines ?? undefined];
    return `${JSON.stringify({ group_id, caption, refines, targets, references })}\n`;
  });
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(lines, { type: "application/jsonl" }));
  link.download = "reviewed.jsonl";
  link.click();
  if (!cards.some(hasDraft)) removeEventListener("beforeunload", warnBeforeLeaving);
}

for (const card of reviewable) {
  card.field.addEventListener("input", () => type(card));
  card.field.addEventListener("change", () => {
    if (isAccepted(card)) decide(card, card.field.value.trim());
  });
  card.field.form.addEventListener("submit", (event) => {
    event.preventDefault();
    const byKeyboard = document.activeElement === card.field;
    decide(card, card.field.value.trim());
    if (byKeyboard) focusFrom(cards.indexOf(card) + 1);
  });
  card.element.querySelector(".undo").addEventListener("click", (event) => {
    if (event.detail > 1) return; // the second half of a double click on something else
    decide(card, undefined);
    card.element.querySelector(".accept").focus();
  });
  for (const button of card.element.querySelectorAll(".choice")) {
    button.addEventListener("click", (event) => {
      if (event.detail < 2) decide(card, button.textContent); // the first click may move them
    });
  }
}

// ---- The list. A card stays where it is when it is accepted, until a control is next used.

const filters = {
  all: () => true,
  open: (card) => card.field && (!isAccepted(card) || hasDraft(card)),
  doubtful: (card) => card.status !== "ok" && !isAccepted(card),
  typed: hasDraft,
  accepted: isAccepted,
  changed: (card) => card.change !== "same",
  differs: (card) => card.label && plain(card.label) !== plain(card.caption),
};

const orders = {
  order: (a, b) => a.order - b.order,
  leastSure: (a, b) => a.confidence - b.confidence,
  surest: (a, b) => b.confidence - a.confidence,
  caption: (a, b) => (titleOf(a) ?? a.suggested).localeCompare(titleOf(b) ?? b.suggested),
};

function filter() {
  const words = plain(byId("search").value).split(/\s+/);
  const matches = (text) => words.every((word) => plain(text).includes(word));
  for (const card of cards) {
    const text = `${card.words} ${titleOf(card) ?? ""}`;
    card.element.hidden = !(matches(text) && filters[byId("show").value](card));
  }
  for (const query of document.querySelectorAll(".query")) {
    query.hidden = !matches(query.dataset.words);
  }
  const shown = cards.filter((card) => !card.element.hidden).length;
  byId("shown").textContent = shown < cards.length ? `Showing ${shown} of ${cards.length}` : "";
}

function sort() {
  cards.sort(orders.order).sort(orders[byId("sort").value]);
  const list = document.querySelector("main");
  if (cards.some((card, position) => list.children[position] !== card.element)) {
    list.append(...cards.map((card) => card.element));
  }
}

function toTopOfList() {
  const list = document.querySelector("main");
  if (list.getBoundingClientRect().top < 0) list.scrollIntoView({ block: "start" });
}

// The controls are kept with the page's entry in the history, so that Back restores them with it.
const controls = ["search", "show", "sort"].map(byId);

function arrange() {
  sort();
  filter();
  toTopOfList();
  history.replaceState(controls.map((control) => control.value), "");
}

function restore() {
  history.state?.forEach((value, number) => (controls[number].value = value));
  recall();
  sort();
  filter();
}

function choose(control, value) {
  byId(control).value = value;
  arrange();
}

for (const control of controls) control.addEventListener("input", arrange);
for (const button of document.querySelectorAll(".find")) {
  button.addEventListener("click", () => choose("search", button.textContent));
}
byId("drafts").addEventListener("click", () => choose("show", "typed"));
byId("download").addEventListener("click", download);
byId("search").addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.isComposing) return;
  event.preventDefault(); // or it would also accept the title that gets the focus
  focusFrom(0);
});

// ---- One photo, enlarged

const viewer = { dialog: byId("viewer"), photos: [], position: 0 };

function view(position) {
  viewer.position = (position + viewer.photos.length) % viewer.photos.length;
  const { src, alt } = viewer.photos[viewer.position];
  const name = alt.split("/").pop();
  Object.assign(viewer.dialog.querySelector("img"), { src, alt });
  byId("viewed").textContent = `${viewer.position + 1} of ${viewer.photos.length}: ${name}`;
}

for (const button of document.querySelectorAll(".enlarge")) {
  button.addEventListener("click", () => {
    const around = button.closest("article, .refinement").querySelectorAll("img");
    viewer.photos = [...new Map([...around].map((each) => [each.dataset.photo, each])).values()];
    const { photo } = button.querySelector("img").dataset;
    view(viewer.photos.findIndex((each) => each.dataset.photo === photo));
    viewer.dialog.returnValue = "";
    viewer.dialog.showModal();
    history.pushState(history.state, ""); // so that Back closes the photo, and not the page
  });
}
viewer.dialog.addEventListener("close", () => viewer.dialog.returnValue || history.back());
addEventListener("popstate", () => viewer.dialog.open && viewer.dialog.close("by Back"));
viewer.dialog.addEventListener("click", ({ target, detail }) => {
  if (target.dataset.step) view(viewer.position + Number(target.dataset.step));
  else if (detail < 2) viewer.dialog.close();
});

addEventListener("keydown", (event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (viewer.dialog.open) {
    if (step) view(viewer.position + step);
  } else if (event.key === "/" && !event.target.matches("input")) {
    event.preventDefault();
    byId("search").focus();
  }
});
addEventListener("storage", recall);
addEventListener("pageshow", restore);
restore();
