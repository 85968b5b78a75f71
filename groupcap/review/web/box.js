// ---- A card's box of words, with its buttons to accept and to undo.
//
// A kind gives its `words`: those that are `shown`, whether an item `isAccepted`, and how to `accept`.

const box = (() => {
  function accept(item, words, typed) {
    const text = typed.normalize().trim().replace(/\s+/g, " ");
    if (!text) return false;
    item.draft = undefined;
    words.accept(item, text);
    return true;
  }

  function undo(item) {
    if (!hasDraft(item)) return keeper.undo(item);
    item.draft = undefined;
    keeper.keepDraft(item);
  }

  function draw(item, words, [tone = "", said = ""]) {
    const [field, text] = [item.element.querySelector("textarea"), item.draft ?? words.shown(item)];
    if (field.value !== text && !(field.matches(":focus") && field.value.trim() === text)) {
      field.value = text;
    }
    field.classList.toggle("long", text.length > 45);
    const state = { className: `said ${tone}`, textContent: said, title: said };
    Object.assign(item.element.querySelector(".said"), state);
  }

  function listen(item, words) {
    const field = item.element.querySelector("textarea");
    if (!field) return;
    field.addEventListener("input", () => {
      item.draft = field.value.trim() === words.shown(item) ? undefined : field.value;
      keeper.keepDraft(item);
    });
    // Words that were accepted and then edited stay accepted, unless the edit is to be dropped.
    field.addEventListener("blur", ({ relatedTarget }) => {
      const isLeft = document.hasFocus() && !relatedTarget?.matches(".undo, .reject");
      if (isLeft && words.isAccepted(item) && hasDraft(item)) accept(item, words, item.draft);
    });
    field.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || event.isComposing) return;
      event.preventDefault();
      if (!event.repeat) field.form.requestSubmit();
    });
    field.form.addEventListener("submit", (event) => {
      event.preventDefault();
      const byKeyboard = document.activeElement === field;
      if (accept(item, words, field.value) && byKeyboard) list.focusAfter(item);
    });
    item.element.addEventListener("click", ({ target, detail }) => {
      if (detail > 1) return; // the second half of a double click
      if (target.matches(".choice")) accept(item, words, target.textContent);
      if (target.matches(".undo")) {
        undo(item);
        if (target.disabled) item.element.querySelector(".accept").focus();
      }
    });
  }

  return { draw, listen };
})();
