// ---- Keys, and the start.

addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.repeat) {
    event.preventDefault(); // a key that is held would accept what nobody has seen
  } else if (event.key === "/" && !event.target.matches("input, textarea") && !byId("viewer").open) {
    event.preventDefault();
    byId("search").focus();
  }
});

keeper.start();
list.start();
viewer.start();
