// ---- The kind of item that takes a title and, if it is served, a cover.

const kind = (() => {
  const typedTitle = (item) => lastOf(item.steps, "title")?.value || undefined;
  const titleOf = (item) => typedTitle(item) ?? (item.isOwners ? item.suggested : undefined);
  const shownTitle = (item) => titleOf(item) ?? item.suggested ?? "";
  const isAccepted = (item) => titleOf(item) !== undefined && !item.lapsed;
  const isOpen = (item) => !item.isBlank && (!isAccepted(item) || hasDraft(item));
  const differs = ({ label }) => label && plain(label[0]) !== plain(label[1]);
  const confidence = (item) => item.confidence ?? 0;

  const words = { shown: shownTitle, isAccepted };
  words.accept = (item, title) => keeper.decide(item, "title", title);

  function stateOf(item) {
    if (item.saving === "failed") return ["bad", "Not saved"];
    if (hasDraft(item) && !item.draft.trim()) {
      const kept = isAccepted(item) ? `“${titleOf(item)}” stays` : "Nothing is accepted";
      return ["notice", `A title cannot be blank. ${kept}.`];
    }
    if (hasDraft(item)) return ["notice", "Not accepted yet: press Enter"];
    const cover = lastOf(item.steps, "cover")?.value ? ", with your cover" : "";
    if (!isAccepted(item)) return [];
    if (item.isOwners && !typedTitle(item)) return ["good", "Decided earlier"];
    if (!item.suggested || titleOf(item) === item.suggested) return ["good", `Accepted${cover}`];
    return ["good", `Yours${cover}, in place of “${item.suggested}”`];
  }

  function drawTitle(item, part) {
    const isSettled = !isOpen(item) && item.saving !== "failed";
    const [tone, said] = stateOf(item);
    box.draw(item, words, [tone, said]);
    item.element.classList.toggle("accepted", isSettled);
    part(".accept").textContent = isSettled ? "Accepted" : "Accept";
    part(".undo").disabled = !(item.steps.length || hasDraft(item) || item.lapsed);
    part(".lapsed").hidden = !item.lapsed || Boolean(said);
    part(".lapsed button").textContent = item.lapsed?.value ?? "";
    part(".origin").hidden = Boolean(said || item.lapsed);
  }

  // The strip starts with the run's cover, which holds unless another was chosen.
  function drawCover(item, part) {
    const photos = [...item.element.querySelectorAll(".targets [data-photo]")];
    const chosen = lastOf(item.steps, "cover")?.value;
    if (chosen && !item.hasLooked && !photos.some((each) => each.dataset.photo === chosen)) {
      item.hasLooked = true;
      keeper.complete(item); // another tab chose it
    }
    const usable = photos.filter((each) => each.src);
    const cover = usable.find((each) => each.dataset.photo === chosen) ?? usable[0];
    for (const each of photos) each.closest("li").classList.toggle("chosen", each === cover);
    if (cover && part(".cover [data-photo]")?.dataset.photo !== cover.dataset.photo) {
      const button = cover.parentElement.cloneNode(true);
      button.tabIndex = 0;
      button.firstChild.src = keeper.large(cover, "cover");
      part(".cover").replaceChildren(button);
    }
  }

  function draw(item) {
    const part = (selector) => item.element.querySelector(selector);
    if (part("textarea")) drawTitle(item, part);
    if (part(".star")) drawCover(item, part);
    if (part(".targets")) {
      const gaps = item.element.querySelectorAll(".targets .gone").length;
      const count = gaps + Number(part(".targets").dataset.unreadable);
      part(".unreadable").textContent = count ? `${count} could not be read` : "";
    }
  }

  function listen(item) {
    box.listen(item, words);
    item.element.addEventListener("click", ({ target, detail }) => {
      if (detail > 1) return; // the second half of a double click
      if (target.matches(".all")) keeper.complete(item);
      if (target.matches(".star")) {
        keeper.decide(item, "cover", target.parentElement.querySelector("img").dataset.photo);
      }
    });
  }

  return {
    draw,
    listen,
    isOpen,
    typedIn: (step) => (step.kind === "title" ? step.value : undefined),
    accepted: "accepted",
    sent: "accepted",
    text: (item) => `${item.id} ${item.suggested ?? ""} ${titleOf(item) ?? ""} ${item.words ?? ""}`,
    filters: {
      all: ["All", () => true],
      open: ["To review", isOpen],
      doubtful: ["Unsure, to review", (item) => item.isUnsure && !isAccepted(item)],
      typed: ["Typed, not accepted", hasDraft],
      accepted: ["Accepted", isAccepted],
      ...(data.isNight && { changed: ["New or changed", (item) => item.isChanged] }),
      ...(items.some((item) => item.label) && { differs: ["Differs from its label", differs] }),
    },
    orders: {
      order: ["In order", () => 0],
      leastSure: ["Least sure first", (a, b) => confidence(a) - confidence(b)],
      surest: ["Surest first", (a, b) => confidence(b) - confidence(a)],
      caption: ["From A to Z", (a, b) => shownTitle(a).localeCompare(shownTitle(b))],
    },
    downloaded: () =>
      items.filter(typedTitle).map((item) => ({
        group_id: item.id,
        caption: typedTitle(item),
        suggested: data.kind === "albums" && !item.isOwners ? item.suggested : undefined,
        ...item.group,
      })),
  };
})();
