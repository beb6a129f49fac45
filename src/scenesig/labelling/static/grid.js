// The thumbnails, with a cursor and a selection.

import { byId, element, percent } from "./dom.js";

const root = byId("grid");
let cards = [];
let cursor = 0;

export const hooks = { changed() {}, opened() {} };
export const focus = () => root.focus({ preventScroll: true });
export const images = () => cards.map((card) => card.image);
export const current = () => cards[cursor]?.image;
export const selected = () => cards.filter((card) => card.selected).map((card) => card.image);

// An action applies to the enlarged image; or to the selection; or to the image under the cursor.
export const targets = () => (selected().length && !byId("viewer").open ? selected() : [current()].filter(Boolean));

export const place = () => ({ cursor, selected: selected().map((image) => image.id) });

export function returnTo(earlier) {
  cursor = earlier.cursor;
  cards.forEach((card) => (card.selected = earlier.selected.includes(card.image.id)));
  refresh(true);
}

export function show(groups, asClusters) {
  cards = [];
  cursor = 0;
  root.classList.toggle("clusters", asClusters);
  root.replaceChildren(
    ...groups.filter((group) => group.images.length).map((group) => {
      const first = cards.length;
      const all = element("button", { className: "small", tabIndex: -1, onclick: () => selectGroup(first) }, "Select all");
      const nodes = group.images.map((image) => addCard(image, group));
      return element("section", {}, element("h3", {}, group.title, all), element("div", { className: "cards" }, ...nodes));
    }),
  );
  byId("scroller").scrollTop = 0;
  refresh();
}

function addCard(image, group) {
  const at = cards.length;
  const node = element(
    "div",
    { className: "card", role: "option", id: `image-${image.id}`, title: image.name },
    element("img", { src: `thumbnail/${image.id}`, alt: image.name, loading: "lazy", draggable: false }),
    element("p", { className: "given" }),
    element("p", { className: "guess" }),
  );
  node.onclick = (event) => (event.shiftKey ? extendTo(at) : toggle(at));
  node.ondblclick = () => hooks.opened();
  cards.push({ image, group, node, selected: false });
  caption(cards[at]);
  return node;
}

function caption({ image, node }, keepGuess = true) {
  const [, given, guess] = node.children;
  const guessing = keepGuess && image.guess && image.guess !== image.label;
  given.replaceChildren(...(image.label ? [element("span", { title: image.label }, `✓ ${image.label}`)] : []));
  given.className = "given";
  guess.replaceChildren(
    ...(guessing ? [element("span", { title: image.guess }, `${image.guess}?`), image.confidence ? percent(image.confidence) : ""] : []),
  );
  if (!image.label && !guessing) {
    given.className = "";
    given.append(element("span", {}, image.name));
  }
}

export function relabel(pairs) {
  const labels = new Map(pairs);
  for (const card of cards.filter(({ image }) => labels.has(image.id) && labels.get(image.id) !== image.label)) {
    card.image.label = labels.get(card.image.id);
    caption(card, !card.image.label);
  }
  refresh();
}

// Done at once rather than when the server answers, so that fast typing reaches the right images.
export function advancePast(done) {
  const last = cards.findLastIndex((card) => done.includes(card.image));
  const isOpen = (card) => !card.image.label && !done.includes(card.image);
  const next = cards.findIndex((card, at) => at > last && isOpen(card));
  cards.filter((card) => done.includes(card.image)).forEach((card) => (card.selected = false));
  cursor = next >= 0 ? next : Math.max(0, last);
  refresh(true);
}

export function toggle(at = cursor) {
  if (!cards[at]) return;
  cursor = at;
  cards[at].selected = !cards[at].selected;
  refresh();
}

function extendTo(at) {
  cards.slice(Math.min(at, cursor), Math.max(at, cursor) + 1).forEach((card) => (card.selected = true));
  cursor = at;
  refresh(true);
}

export function selectGroup(at = cursor) {
  const members = cards.filter((card) => card.group === cards[at].group);
  const selecting = !members.every((card) => card.selected);
  members.forEach((card) => (card.selected = selecting));
  cursor = at;
  refresh();
}

export function selectNone() {
  cards.forEach((card) => (card.selected = false));
  refresh();
}

export function move(down, right, extending) {
  if (!cards.length) return;
  const at = down ? nearestInRow(down) : Math.min(cards.length - 1, Math.max(0, cursor + right));
  if (extending) cards[cursor].selected = cards[at].selected = true;
  cursor = at;
  refresh(true);
}

function nearestInRow(down) {
  const from = cards[cursor].node.getBoundingClientRect();
  const costs = cards.map(({ node }) => {
    const { top, left } = node.getBoundingClientRect();
    const drop = down * (top - from.top);
    return drop > 10 ? 10 * drop + Math.abs(left - from.left) : Infinity;
  });
  const least = Math.min(...costs);
  return least < Infinity ? costs.indexOf(least) : cursor;
}

function refresh(scroll = false) {
  cards.forEach(({ node, selected }, at) => {
    node.ariaSelected = String(selected);
    node.classList.toggle("cursor", at === cursor);
  });
  root.setAttribute("aria-activedescendant", cards[cursor]?.node.id ?? "");
  if (scroll) cards[cursor]?.node.scrollIntoView({ block: "nearest" });
  hooks.changed();
}
