// ---- The keeper of the one file. It has every card, and keeps decisions in the browser.

const keeper = (() => {
  let isUnstored = false;

  // An acceptance lapses when a new run suggests something else, unless that is the accepted title.
  function sortOut(item, work) {
    const old = work.accepted ? [{ kind: "title", value: work.accepted, against: work.against }] : [];
    const steps = work.steps ?? old;
    const holds = (step) => [step.against, step.value].includes(item.suggested);
    const hasLapsed = steps.length && !holds(steps.at(-1));
    item.lapsed = hasLapsed ? steps.at(-1) : undefined;
    item.steps = hasLapsed ? [] : steps.filter(holds);
    item.draft = work.draft;
  }

  function recall() {
    // Earlier releases stored work under the page's folder, and the first as one list.
    const folder = decodeURIComponent(location.pathname).replace(/\/[^/]*$/, "");
    const ofFirstRelease = new Map(stored(`groupcap ${folder}`));
    for (const item of isUnstored ? [] : items) {
      const work = [...data.keys, folder].map((key) => stored(keyOf(item, key))).find(Boolean);
      sortOut(item, work ?? { accepted: ofFirstRelease.get(item.id) });
    }
  }

  function record(item) {
    const steps = item.lapsed ? [item.lapsed] : item.steps;
    if (!store(keyOf(item), { steps, draft: item.draft })) {
      isUnstored = true;
      complain("saving", { text: "This browser keeps nothing. Download before you leave." });
    }
    list.redraw([item]);
  }

  function download() {
    const lines = kind.downloaded().map((row) => `${JSON.stringify(row)}\n`);
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob(lines, { type: "application/jsonl" }));
    link.download = "reviewed.jsonl";
    link.click();
  }

  return {
    pageSize: Infinity,

    start() {
      for (const image of document.querySelectorAll("img[data-photo]")) {
        image.src = data.photos[image.dataset.photo];
      }
      for (const element of document.querySelectorAll("article")) list.adopt(element);
      recall();
      byId("download").addEventListener("click", (event) => event.detail < 2 && download());
      addEventListener("beforeunload", (event) => isUnstored && event.preventDefault());
      const catchUp = () => (recall(), list.refresh(items));
      addEventListener("storage", catchUp);
      addEventListener("pageshow", (event) => event.persisted && catchUp());
    },

    decide(item, kind, value) {
      const isNew = lastOf(item.steps, kind)?.value !== value;
      if (isNew) item.steps.push({ kind, value, against: item.suggested });
      item.lapsed = undefined;
      record(item);
    },

    undo(item) {
      item.steps.pop();
      item.lapsed = undefined;
      record(item);
    },

    keepDraft: record,
    large: (image) => image.src,

    count() {
      const count = kind.downloaded().length;
      byId("download").disabled = !count;
      byId("download").textContent = count ? `Download ${count} ${kind.sent}` : "Download";
    },
  };
})();
