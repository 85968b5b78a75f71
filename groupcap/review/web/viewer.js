// ---- One photo, enlarged. The arrows stay within its strip, which is named.

const viewer = (() => {
  const dialog = byId("viewer");
  let [name, photos, position] = ["", [], 0];

  const starOf = (photo) => photo.closest("li").querySelector(".star");

  function view(wanted) {
    position = (wanted + photos.length) % photos.length;
    const photo = photos[position];
    Object.assign(dialog.querySelector("img"), { src: keeper.large(photo), alt: photo.alt });
    const file = photo.alt.split("/").pop();
    const note = photo.closest("li")?.querySelector(".note")?.textContent;
    const parts = [name, `${position + 1} of ${photos.length}`, note, file];
    byId("viewed").textContent = parts.filter(Boolean).join(" · ");
    const isCover = photo.closest("li")?.matches(".chosen");
    byId("star").hidden = !photo.isConnected || !starOf(photo);
    byId("star").textContent = isCover ? "★ The cover" : "Use as the cover";
  }

  async function open(button) {
    const { photo } = button.querySelector("img").dataset;
    const [card, own] = [button.closest("article"), button.closest("[data-strip]")];
    if (card) await keeper.complete?.(itemAt(card));
    const strip = own?.isConnected ? own : card.querySelector("[data-strip]");
    [name, photos] = [strip.dataset.strip, [...strip.querySelectorAll("img")]];
    if (!photos.length || dialog.open) return;
    view(Math.max(0, photos.findIndex((each) => each.dataset.photo === photo)));
    dialog.returnValue = "";
    dialog.showModal();
    history.pushState(history.state, ""); // so that Back closes the photo, and not the page
  }

  function start() {
    addEventListener("click", ({ target }) => {
      const button = target.closest(".enlarge");
      if (button) open(button);
    });
    dialog.addEventListener("close", () => dialog.returnValue || history.back());
    addEventListener("popstate", () => dialog.open && dialog.close("by Back"));
    dialog.addEventListener("click", ({ target, detail }) => {
      if (target.dataset.step) view(position + Number(target.dataset.step));
      else if (target === byId("star")) starOf(photos[position]).click(), view(position);
      else if (detail < 2) dialog.close();
    });
    addEventListener("keydown", (event) => {
      const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (dialog.open && step) view(position + step);
    });
  }

  return { start };
})();
