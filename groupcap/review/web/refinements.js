// ---- The kind of item that is approved, reworded or rejected: a refinement of a query.
//
// Its `name` is the words that were offered. In the one file, `suggested` is the ruling that stood
// when that was written, so what the browser remembers gives way to a later one.

const kind = (() => {
  const REWORDED = "reworded: ";
  const ownRuling = (item) => lastOf(item.steps, "refinement")?.value;
  const rulingOf = (item) => ownRuling(item) ?? item.suggested ?? "";
  const wordingIn = (ruling) => (ruling.startsWith(REWORDED) ? ruling.slice(REWORDED.length) : undefined);
  const shownWords = (item) => wordingIn(rulingOf(item)) ?? item.name;
  const isRejected = (item) => rulingOf(item) === "rejected";
  const isApproved = (item) => Boolean(rulingOf(item)) && !isRejected(item);
  const isOpen = (item) => !rulingOf(item) || hasDraft(item);

  function decide(item, ruling) {
    item.draft = undefined;
    keeper.decide(item, "refinement", ruling);
  }

  function stateOf(item) {
    if (item.saving === "failed") return ["bad", "Not saved"];
    if (hasDraft(item)) {
      return ["notice", item.draft.trim() ? "Not approved yet: press Enter" : "It needs words, or Reject"];
    }
    if (isRejected(item)) return ["bad", "Rejected: the next run leaves it out"];
    if (wordingIn(rulingOf(item))) return ["good", `Your words, in place of “${item.name}”`];
    return isApproved(item) ? ["good", "Approved"] : ["quiet", "Served unless you reject it"];
  }

  const words = { shown: shownWords, isAccepted: isApproved };
  words.accept = (item, text) => decide(item, text === item.name ? "approved" : REWORDED + text);

  function draw(item) {
    const part = (selector) => item.element.querySelector(selector);
    const isSettled = !isOpen(item) && item.saving !== "failed";
    box.draw(item, words, stateOf(item));
    item.element.classList.toggle("accepted", isSettled && isApproved(item));
    item.element.classList.toggle("rejected", isSettled && isRejected(item));
    part(".accept").textContent = isSettled && isApproved(item) ? "Approved" : "Approve";
    part(".reject").textContent = isSettled && isRejected(item) ? "Rejected" : "Reject";
    part(".undo").disabled = !(item.steps.length || hasDraft(item));
  }

  function listen(item) {
    box.listen(item, words);
    item.element.querySelector(".reject").addEventListener("click", () => decide(item, "rejected"));
  }

  return {
    draw,
    listen,
    isOpen,
    typedIn: (step) => wordingIn(step.value),
    accepted: "approved",
    sent: "reviewed",
    text: (item) => `${item.query} ${item.name} ${shownWords(item)} ${item.words}`,
    filters: {
      all: ["All", () => true],
      open: ["To review", isOpen],
      typed: ["Typed, not approved", hasDraft],
      approved: ["Approved", isApproved],
      reworded: ["Reworded", (item) => wordingIn(rulingOf(item))],
      rejected: ["Rejected", isRejected],
    },
    orders: {
      busiest: ["Busiest first", (a, b) => b.sessions - a.sessions],
      weakest: ["Weakest first", (a, b) => (a.lift ?? 0) - (b.lift ?? 0) || a.users - b.users],
      query: ["From A to Z", (a, b) => a.query.localeCompare(b.query)],
    },
    downloaded: () =>
      items.filter(ownRuling).map((item) => ({
        query: item.query,
        suggestion: item.name,
        verdict: isRejected(item) ? "rejected" : "approved",
        wording: wordingIn(rulingOf(item)) ?? "",
      })),
  };
})();
