// The keys and buttons, and the start.

import { actions, categoryActions, labelAs, mayReplaceLabels, reversing } from "./actions.js";
import * as chooser from "./chooser.js";
import { byId } from "./dom.js";
import * as grid from "./grid.js";
import * as history from "./history.js";
import { enqueue } from "./queue.js";
import * as sidebar from "./sidebar.js";
import { follow, open, poll, recall, view } from "./views.js";

function updateTools() {
  const [targets, image] = [grid.targets(), grid.current()];
  byId("selected").textContent = grid.selected().length ? `${grid.selected().length} selected` : "";
  for (const id of ["label", "none", "reject", "similar", "view"]) byId(id).disabled = !image;
  byId("accept").disabled = !targets.some((x) => x.guess && x.guess !== x.label && (!x.label || mayReplaceLabels()));
  byId("clear").disabled = !targets.some((x) => x.label);
  for (const stack of ["undo", "redo"]) byId(stack).disabled = !history.last(stack);
  if (!byId("viewer").open || !image) return;
  byId("viewer-image").src = `large/${image.id}`;
  byId("viewer-caption").textContent = [image.name, image.label ? `✓ ${image.label}` : image.guess && `${image.guess}?`].filter(Boolean).join(" · ");
}

const KEYS = {
  ArrowLeft: (shift) => grid.move(0, -1, shift),
  ArrowRight: (shift) => grid.move(0, 1, shift),
  ArrowUp: (shift) => grid.move(-1, 0, shift),
  ArrowDown: (shift) => grid.move(1, 0, shift),
  Enter: (shift) => actions[shift ? "accept-all" : "accept"](),
  " ": () => grid.toggle(),
  Escape: () => (byId("viewer").open ? actions.view() : grid.selectNone()),
  Delete: actions.clear,
  Backspace: actions.clear,
  0: actions.none,
  a: () => grid.current() && grid.selectGroup(),
  b: () => open("predicted"),
  c: actions["new-category"],
  k: actions.vouch,
  l: actions.label,
  m: actions.similar,
  n: actions.next,
  p: () => open("measure"),
  s: () => open("suggestions"),
  v: actions.view,
  w: actions.words,
  x: actions.reject,
  y: actions.redo,
  z: (shift) => actions[shift ? "redo" : "undo"](),
  "?": actions.help,
};

// On a layout without Latin letters, a key goes by its place.
function keyOf(event) {
  if (/^\p{L}$/u.test(event.key) && !/^[a-z]$/i.test(event.key)) return event.code.replace("Key", "").toLowerCase();
  return event.key.length === 1 ? event.key.toLowerCase() : event.key;
}

function press(key, shift) {
  const isReversal = ["y", "z"].includes(key);
  // What follows an undo is meant for the image to which it returns.
  if (reversing && !isReversal) return enqueue(() => press(key, shift));
  if (byId("grid").ariaBusy === "true" && !isReversal) return; // these images are about to be replaced
  if (KEYS[key]) KEYS[key](shift);
  else if (sidebar.taught()[key - 1]) labelAs(sidebar.taught()[key - 1]);
}

document.addEventListener("keydown", (event) => {
  const key = keyOf(event);
  const isShortcut = event.ctrlKey || event.metaKey || event.altKey;
  const pressesButton = event.target.matches("button") && ["Enter", " "].includes(key);
  if (document.querySelector("dialog[open]:not(#viewer)") || event.target.matches("select")) return;
  if (pressesButton || (isShortcut && !["y", "z"].includes(key))) return;
  if (!KEYS[key] && !/^[1-9]$/.test(key)) return;
  event.preventDefault();
  if (!(event.repeat && key === "Enter")) press(key, event.shiftKey);
});

for (const [id, action] of Object.entries(actions)) {
  byId(id).onclick = () => {
    grid.focus();
    if (byId("grid").ariaBusy !== "true") action();
  };
}
document.querySelectorAll("[data-view]").forEach((tab) => (tab.onclick = () => open(tab.dataset.view)));
byId("shown-category").onchange = byId("order").onchange = () => open(view.name, { isFresh: false });
byId("viewer").onclick = actions.view;
byId("grid").onclick = grid.focus;
Object.assign(grid.hooks, { changed: updateTools, opened: actions.view });
Object.assign(sidebar.hooks, categoryActions, { changed: chooser.update });

enqueue(follow);
recall();
window.onpopstate = recall;
setInterval(() => document.hidden || enqueue(poll), 2000);
