// Cards in a grid, with one tab stop. Only the arrow keys and the mouse move its cursor.

import { make, thumbnail } from "./dom.js";

export function card(photo, onclick, ...extras) {
  const frames = photo.twins.length + 1;
  const stack = frames > 1 && make("span.stack", { title: "A burst, or copies" }, `×${frames}`);
  const image = thumbnail(photo.id, photo.name);
  const element = make("button.card", { type: "button", tabIndex: -1, onclick }, image, stack, extras);
  element.dataset.id = photo.id;
  return element;
}

export function grid(kind, cards) {
  const element = make(`div.grid.${kind}`, {}, cards);
  const all = () => [...element.querySelectorAll(".card")];
  if (cards.length) cards[0].tabIndex = 0;
  element.addEventListener("focusin", ({ target }) => {
    for (const other of all()) other.tabIndex = other === target ? 0 : -1;
  });
  element.addEventListener("keydown", (event) => {
    const columns = getComputedStyle(element).gridTemplateColumns.split(" ").length;
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
    if (!step || event.altKey) return;
    event.preventDefault();
    all()[all().indexOf(event.target) + step]?.focus();
  });
  return element;
}
