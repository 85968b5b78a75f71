// ---- The list: which items it has, in what order, and how many of their cards are drawn.
//
// A card that is worked on here stays in its place until a control is next used. One that another
// tab decides comes or goes at once.

const list = (() => {
  const main = document.querySelector("main");
  const controls = ["search", "show", "sort"].map(byId);
  const touched = new Set();
  let [ordered, listed, length] = [items, [], keeper.pageSize];
  let filling = Promise.resolve();

  function adopt(element) {
    const item = itemWith.get(element.dataset.id);
    item.element = element;
    for (const event of ["input", "click", "submit"]) {
      element.addEventListener(event, () => touched.add(item), true);
    }
    kind.listen(item);
    return item;
  }

  // Cards that stay are not moved, so the focus and a click that has begun are not lost.
  async function place() {
    const missing = listed.slice(0, length).filter((item) => !item.element);
    try {
      if (missing.length) (await keeper.cards(missing)).map(adopt).forEach(kind.draw);
      complain("cards", null);
    } catch (error) {
      const text = `The list could not be filled: ${error.message}`;
      complain("cards", { text, remedy: "Try again", act: fill });
    }
    const wanted = new Set(listed.slice(0, length).flatMap((item) => item.element ?? []));
    for (const element of [...main.children]) if (!wanted.has(element)) element.remove();
    [...wanted].forEach((element, position) => {
      if (main.children[position] !== element) main.insertBefore(element, main.children[position]);
    });
    byId("more").hidden = length >= listed.length;
    byId("nothing").hidden = listed.length > 0;
  }

  const fill = () => (filling = filling.then(place));

  function more() {
    length += keeper.pageSize;
    return fill();
  }

  function filter() {
    const words = plain(byId("search").value).split(/\s+/).filter(Boolean);
    const matches = (text) => words.every((word) => text.includes(word));
    const passes = kind.filters[byId("show").value][1];
    const isFound = (item) => !words.length || matches((item.text ??= plain(kind.text(item))));
    listed = ordered.filter((item) => touched.has(item) || (passes(item) && isFound(item)));
    for (const other of document.querySelectorAll("[data-words]")) {
      other.hidden = !matches(plain(other.dataset.words));
    }
    const [some, all] = [listed, items].map((each) => each.length.toLocaleString("en"));
    byId("shown").textContent = listed.length < items.length ? `${some} of ${all}` : "";
    const isDone = byId("show").value === "open" && !words.length;
    byId("nothing").textContent = isDone ? "Nothing is left to review." : "Nothing is found.";
    return fill();
  }

  function redraw(some) {
    for (const item of some) {
      item.text = undefined;
      if (item.element) kind.draw(item);
    }
    const count = (test) => items.filter(test).length;
    for (const option of byId("show").options) {
      const [name, test] = kind.filters[option.value];
      option.label = `${name} (${count(test).toLocaleString("en")})`;
    }
    const [open, drafts] = [count(kind.isOpen), count(hasDraft)];
    byId("left").textContent = open ? `${open.toLocaleString("en")} to review` : "All reviewed";
    document.querySelector("progress").value = 1 - open / (items.length || 1);
    byId("drafts").hidden = !drafts;
    byId("drafts").textContent = `${drafts} typed but not ${kind.accepted}`;
    keeper.count();
  }

  function sortAndFilter() {
    touched.clear();
    length = keeper.pageSize;
    ordered = items.toSorted(kind.orders[byId("sort").value][1]);
    return filter();
  }

  // The controls are kept with the page's entry in the history, so that Back restores them with it.
  async function arrange() {
    history.replaceState(controls.map((control) => control.value), "");
    await sortAndFilter();
    if (main.getBoundingClientRect().top < 0) main.scrollIntoView({ block: "start" });
  }

  function choose(control, value) {
    byId(control).value = value;
    arrange();
  }

  async function focusAfter(item) {
    const next = listed.slice(listed.indexOf(item) + 1).find((each) => !each.isBlank);
    const position = listed.indexOf(next);
    if (position + 3 >= length) more();
    if (next && !next.element?.isConnected) await filling;
    next?.element?.scrollIntoView({ block: "center" });
    const field = next?.element?.querySelector("textarea");
    (field ?? byId("download"))?.focus({ preventScroll: true });
    field?.select();
  }

  function start() {
    for (const [id, choices] of [["show", kind.filters], ["sort", kind.orders]]) {
      byId(id).append(...Object.entries(choices).map(([value, [name]]) => new Option(name, value)));
    }
    // Whoever comes back to the server wants what is left.
    if (keeper.cards && !items.every(kind.isOpen) && items.some(kind.isOpen)) {
      byId("show").value = "open";
    }
    history.state?.forEach((value, number) => {
      controls[number].value = value;
      if (controls[number].selectedIndex < 0) controls[number].selectedIndex = 0;
    });
    for (const control of controls) control.addEventListener("input", arrange);
    for (const button of document.querySelectorAll(".find")) {
      button.addEventListener("click", () => choose("search", button.textContent));
    }
    byId("drafts").addEventListener("click", () => choose("show", "typed"));
    byId("search").addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || event.isComposing || event.repeat) return;
      event.preventDefault(); // or it would also accept the title that gets the focus
      focusAfter(null);
    });
    byId("more").addEventListener("click", more);
    const nearEnd = ([{ isIntersecting }]) => isIntersecting && more();
    new IntersectionObserver(nearEnd, { rootMargin: "800px" }).observe(byId("more"));
    redraw(items);
    sortAndFilter();
  }

  return { start, adopt, redraw, focusAfter, refresh: (some) => (redraw(some), filter()) };
})();
