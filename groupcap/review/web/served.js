// ---- The keeper of the served page. It fetches cards, and sends each decision as it is made.
//
// Decisions wait in one queue and go in order. If one fails, it and those behind it stay there,
// and are shown as not saved. An item's `steps` are its `saved` ones, and then those that wait.

const keeper = (() => {
  const queue = [];
  let seen = data.seen;
  let [isSending, hasSaved] = [false, false];

  async function ask(path, body) {
    const options = body && { method: "POST", body: JSON.stringify(body) };
    const answer = await fetch(path, options).catch(() => {
      throw new Error("groupcap review does not answer");
    });
    if (!answer.ok) throw Object.assign(new Error(await answer.text()), { status: answer.status });
    return answer;
  }

  async function cardsOf(some, isWhole) {
    const answer = await ask("cards", { ids: some.map((item) => item.id), isWhole });
    const template = document.createElement("template");
    template.innerHTML = await answer.text();
    return [...template.content.children];
  }

  function work(item) {
    const waiting = queue.filter((request) => request.item === item);
    item.steps = [...item.saved];
    for (const { step } of waiting) step ? item.steps.push(step) : item.steps.pop();
    item.saving = waiting.length ? (troubles.has("saving") ? "failed" : "waiting") : "saved";
    return item;
  }

  function learn(news) {
    if (news.edition !== data.edition) {
      const text = "There is a newer run, or there are decisions from elsewhere.";
      complain("edition", { text, isMinor: true, remedy: "Reload", act: () => location.reload() });
    }
    if (news.seen < seen) return []; // a later answer came first
    seen = news.seen;
    const states = Object.entries(news.states).filter(([id]) => itemWith.has(id));
    return states.map(([id, { steps }]) => work(Object.assign(itemWith.get(id), { saved: steps })));
  }

  // What can never be saved must not hold up the rest. Its words go back into their box.
  function refuse({ item, step }, error) {
    if (![400, 409].includes(error.status)) throw error;
    if (step) item.draft ??= kind.typedIn(step);
    const act = () => complain(item, null);
    const text = `Not saved for ${item.name ?? item.id}: ${error.message}`;
    complain(item, { text, remedy: "Dismiss", act });
  }

  async function send() {
    if (isSending) return;
    isSending = true;
    try {
      while (queue.length) {
        const { item, step } = queue[0];
        const body = { id: item.id, seen, ...(step ?? { step: item.saved.at(-1)?.id ?? "" }) };
        queue[0].body ??= body; // so that an undo that is sent again takes back no other step
        const news = await ask(step ? "decide" : "undo", queue[0].body).then(
          (answer) => answer.json(),
          (error) => refuse(queue[0], error),
        );
        queue.shift();
        hasSaved = Boolean(news);
        complain("saving", null);
        list.refresh([...(news ? learn(news) : []), work(item)]);
      }
    } catch (error) {
      const text = `${counted(queue.length, "decision")} not saved: ${error.message}`;
      complain("saving", { text, remedy: "Try again", act: send });
      list.redraw(queue.map((request) => work(request.item)));
    }
    isSending = false;
  }

  function enqueue(item, step) {
    queue.push({ item, step });
    list.redraw([work(item)]);
    send();
  }

  async function poll() {
    try {
      if (!isSending) {
        const news = await (await ask(`news?seen=${seen}`)).json();
        complain("server", null);
        if (!isSending) {
          const changed = learn(news);
          if (changed.length) list.refresh(changed);
        }
      }
    } catch (error) {
      complain("server", { text: `Nothing can be saved: ${error.message}` });
    }
    setTimeout(poll, 1000);
  }

  // A photo that has gone since the run leaves a gap, which says why.
  async function leaveGap({ target }) {
    const button = target.closest?.("article .enlarge");
    if (!button) return;
    const gap = Object.assign(document.createElement("span"), { className: "gone" });
    const item = itemAt(button);
    gap.title = target.alt;
    gap.dataset.photo = target.dataset.photo;
    button.parentElement.querySelector(".star")?.remove();
    button.replaceWith(gap);
    list.redraw([item]);
    gap.textContent = await ask(target.src).then(() => "not shown", (error) => error.message);
  }

  return {
    pageSize: 20,

    start() {
      for (const item of items) {
        Object.assign(item, { saved: item.steps, saving: "saved", draft: stored(keyOf(item))?.draft });
      }
      document.addEventListener("error", leaveGap, true);
      addEventListener("beforeunload", (event) => queue.length && event.preventDefault());
      setTimeout(poll, 1000);
    },

    cards: (some) => cardsOf(some, false),

    // Give a card the rest of its photos.
    async complete(item) {
      const button = item?.element.querySelector(".all");
      if (!button || button.disabled) return;
      button.disabled = true;
      try {
        const [whole] = await cardsOf([item], true);
        item.element.querySelector(".photos").replaceWith(whole.querySelector(".photos"));
        complain("cards", null);
        list.redraw([item]);
      } catch (error) {
        button.disabled = false;
        complain("cards", { text: `The photos could not be listed: ${error.message}` });
      }
    },

    decide(item, kind, value) {
      this.keepDraft(item);
      if (lastOf(item.steps, kind)?.value !== value) enqueue(item, { kind, value });
    },

    undo: (item) => enqueue(item),

    keepDraft(item) {
      store(keyOf(item), item.draft === undefined ? undefined : { draft: item.draft });
      list.redraw([item]);
    },

    large: (image, size = "large") => image.src.replace(/size=\w+$/, `size=${size}`),

    count() {
      const state = troubles.has("saving") ? "Not saved" : "Saving…";
      byId("saving").textContent = queue.length ? state : hasSaved ? "All saved" : "Saves as you go";
    },
  };
})();
