// Views, actions and keys. An action shows as done only once the server has saved it.

import { ask } from "./api.js";
import { choose } from "./chooser.js";
import { byId, count, isConfirmed, say } from "./dom.js";
import * as grid from "./grid.js";
import * as history from "./history.js";
import * as sidebar from "./sidebar.js";

const HINTS = {
  opening: "A varied sample, grouped by likeness. Select images that belong together and press L to name them; skip any you don't care about.",
  suggestions: "The model is least sure of these. Correct the wrong guesses, then accept the rest.",
  predicted: "Unlabelled images by the model's guess. Correct any that are wrong.",
  labelled: "Your own examples, the latest first.",
  suspects: "The labels that your others support least, the weakest first. Relabel a wrong one, and confirm a right one.",
  similar: "The nearest images in the whole collection, nearest first.",
};
const EMPTY = {
  suggestions: "Nothing is left to suggest.",
  suspects: "You have confirmed every label.",
};

const DOUBLE_PRESS_MS = 700;

const START = { name: "suggestions", earlier: [] };

// `earlier` has the images of each page before this one, and `answer` what the server sent for it.
let view = { ...START, answer: { groups: [] } };
let queue = Promise.resolve();
let reversing = 0;
let acceptsFrom = 0;
let isTouched = false;
let retry;
let rating;

// Requests go one at a time and in order, however fast the keys come.
function enqueue(task) {
  queue = queue.then(task).catch((error) => say(error.message, { error: true }));
}

function open(name, options = {}) {
  enqueue(() => load({ name, earlier: [], ...options }));
  byId("grid").focus();
}

async function load(wanted) {
  const { category = byId("shown-category").value, order = byId("order").value } = wanted;
  const body = { id: wanted.id, name: category, passed: wanted.earlier.flat(), doubtfulFirst: Boolean(order) };
  byId("grid").ariaBusy = "true";
  try {
    show({ ...wanted, category, order, answer: await ask(wanted.name, body) });
  } finally {
    byId("grid").ariaBusy = "false";
  }
  // A partial list is completed, but never under the hands of someone who is working on it.
  if (view.answer.waiting) retry = setTimeout(() => enqueue(() => (isTouched && grid.images().length) || load(view)), 700);
  rate(0);
}

function show(shown) {
  clearTimeout(retry);
  view = shown;
  isTouched = false;
  acceptsFrom = 0;
  remember(view);
  byId("shown-category").value = view.category;
  if (!byId("shown-category").value) byId("shown-category").selectedIndex = 0;
  byId("order").value = view.order;
  grid.show(view.answer.groups, Boolean(view.answer.opening));
  describeView(view.answer);
}

// Back and reload return to a view.
function remember({ answer, ...wanted }) {
  const placeOf = (x) => JSON.stringify([x.name, x.id, x.earlier.length, "pagesLeft" in answer && x.category]);
  const isNew = window.history.state && placeOf(window.history.state) !== placeOf(wanted);
  window.history[isNew ? "pushState" : "replaceState"](wanted, "");
}

const recall = () => enqueue(() => load(window.history.state ?? START).catch(() => load(START)));

const isPaged = () => "pagesLeft" in view.answer;

function describeView(answer) {
  const shown = grid.images().length;
  let hint = shown ? HINTS[answer.opening ? "opening" : view.name] : EMPTY[view.name] ?? "There are none.";
  if (answer.waiting) hint = shown ? `${hint} More are still being classified.` : "Looking through the collection…";
  byId("hint").textContent = hint;
  document.querySelectorAll("[data-view]").forEach((tab) => (tab.ariaCurrent = String(tab.dataset.view === view.name)));
  byId("filters").hidden = !isPaged();
  byId("order").hidden = view.name !== "predicted";
  byId("next").hidden = isPaged();
  byId("vouch").hidden = view.name !== "suspects";
  byId("accept-all").hidden = view.name === "suspects" || !grid.images().some((image) => image.guess);
  if (!isPaged()) return;
  const before = view.earlier.length;
  byId("page-number").textContent = `${before + 1} of ${before + Math.max(1, answer.pagesLeft)} · ${count(answer.total, "image")}`;
  byId("previous-page").disabled = before === 0;
  byId("next-page").disabled = answer.pagesLeft < 2;
}

// Another tab or a spreadsheet may have changed anything.
async function follow() {
  const state = await ask("state");
  const { labels } = await ask("labels", { ids: grid.images().map((image) => image.id) });
  sidebar.showState(state);
  grid.relabel(labels);
  const isDead = (image) => image.guess && !sidebar.names().includes(image.guess);
  if (grid.images().some(isDead)) await load(view).catch(() => load(START));
}

function rate(delay) {
  clearTimeout(rating);
  rating = setTimeout(() => ask("quality").then(sidebar.showQuality, () => {}), delay);
}

// `describe` is given the number of labels that changed. `scene` is what the user saw when they acted.
async function change(name, body, describe, scene) {
  try {
    const { action, changed } = await ask(name, body);
    if (action !== null) history.record({ action, text: describe(changed), scene });
    say(action === null ? "Nothing changed" : describe(changed));
  } finally {
    await follow();
  }
  rate(1500);
}

function changeLabels(name, images, labelOf, describe) {
  if (!images.length) return;
  const labels = images.map((image) => [image.id, labelOf(image)]);
  const seen = images.map((image) => [image.id, image.label]);
  const scene = { view, place: grid.place() };
  grid.advancePast(images);
  enqueue(async () => {
    await change(name, { labels, seen }, describe, scene);
    if (view !== scene.view || view.name !== "suggestions" || grid.images().some((image) => !image.label)) return;
    await load(view);
    acceptsFrom = performance.now() + DOUBLE_PRESS_MS;
  });
  byId("grid").focus();
}

function labelAs(name, images = grid.targets(), mayBeNew = false) {
  changeLabels(mayBeNew ? "assign" : "confirm", images, () => name, (changed) => `${count(changed, "image")} labelled ${name}`);
}

function accept(images) {
  if (performance.now() < acceptsFrom) return; // nobody has seen this batch yet
  const guessed = images.filter((image) => image.guess && (!image.label || view.name === "suspects"));
  changeLabels("accept", guessed, (image) => image.guess, (changed) => `Accepted for ${count(changed, "image")}`);
}

function changeCategories(name, body, text) {
  enqueue(async () => {
    await change(name, body, () => text);
    if (name !== "create" && isPaged()) await load({ name: view.name, earlier: [] });
  });
  byId("grid").focus();
}

function reverse(stack) {
  reversing += 1;
  enqueue(async () => {
    const step = history.last(stack);
    if (!step) return say(`Nothing to ${stack}`);
    history.reverse(stack, (await ask("undo", { action: step.action })).action ?? step.action);
    if (step.scene) {
      show(step.scene.view);
      grid.returnTo(step.scene.place);
    }
    await follow();
    say(`${stack === "undo" ? "Undone" : "Redone"}: ${step.text}`);
    rate(1500);
  });
  enqueue(() => (reversing -= 1));
}

const actions = {
  async label() {
    const images = grid.targets();
    const name = images.length && (await choose(`Label ${count(images.length, "image")} as`, sidebar.names()));
    if (name) labelAs(name, images, true);
  },
  none: () => labelAs("none", grid.targets(), true),
  accept: () => accept(grid.targets()),
  // The server leaves alone each image that has been labelled since it was seen.
  "accept-all": () => view.name !== "suspects" && accept(grid.images()),
  // Its label may still be on its way, so the server says whether there was one.
  clear: () => changeLabels("confirm", grid.targets(), () => "", (changed) => `Cleared ${count(changed, "label")}`),
  similar: () => grid.current() && open("similar", { id: grid.current().id }),
  view: () => (byId("viewer").open ? byId("viewer").close() : grid.current() && (byId("viewer").showModal(), updateTools())),
  undo: () => reverse("undo"),
  redo: () => reverse("redo"),
  next() {
    if (isPaged()) return actions["next-page"]();
    const ids = grid.images().filter((image) => !image.label).map((image) => image.id);
    if (view.name === "suggestions") enqueue(() => ask("skip", { ids }));
    open("suggestions");
  },
  unskip() {
    enqueue(() => ask("unskip"));
    open("suggestions");
  },
  vouch() {
    const images = grid.targets();
    if (view.name !== "suspects" || !images.length) return;
    const seen = images.map((image) => [image.id, image.label]);
    enqueue(async () => {
      await ask("vouch", { seen });
      await load(view);
      say(`Confirmed ${count(images.length, "label")}`);
    });
  },
  "next-page": () => view.answer.pagesLeft > 1 && open(view.name, { earlier: [...view.earlier, grid.images().map((image) => image.id)] }),
  "previous-page": () => open(view.name, { earlier: view.earlier.slice(0, -1) }),
  async "new-category"() {
    const name = await choose("New category", []);
    if (name) changeCategories("create", { name }, `Made ${name}`);
  },
  save() {
    say("Classifying the whole collection…", { seconds: 3600 });
    enqueue(async () => {
      const { model, results, leftOut } = await ask("save");
      const note = leftOut.length ? ` Too few examples to learn: ${leftOut.join(", ")}.` : "";
      say(`Saved ${model} and ${results}.${note}`, { seconds: 15 });
    });
  },
  help: () => byId("keys").showModal(),
};

function updateTools() {
  const [targets, image] = [grid.targets(), grid.current()];
  byId("selected").textContent = grid.selected().length ? `${grid.selected().length} selected` : "";
  for (const id of ["label", "none", "similar", "view"]) byId(id).disabled = !image;
  byId("accept").disabled = !targets.some((x) => x.guess && x.guess !== x.label);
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
  s: () => open("suggestions"),
  v: actions.view,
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
  else if (sidebar.names()[key - 1]) labelAs(sidebar.names()[key - 1]);
}

document.addEventListener("keydown", (event) => {
  const key = keyOf(event);
  const isShortcut = event.ctrlKey || event.metaKey || event.altKey;
  const pressesButton = event.target.matches("button") && ["Enter", " "].includes(key);
  if (document.querySelector("dialog[open]:not(#viewer)") || event.target.matches("select")) return;
  if (pressesButton || (isShortcut && !["y", "z"].includes(key))) return;
  if (!KEYS[key] && !/^[1-9]$/.test(key)) return;
  event.preventDefault();
  isTouched = true;
  if (!(event.repeat && key === "Enter")) press(key, event.shiftKey);
});

for (const [id, action] of Object.entries(actions)) {
  byId(id).onclick = () => {
    byId("grid").focus();
    if (byId("grid").ariaBusy !== "true") action();
  };
}
document.querySelectorAll("[data-view]").forEach((tab) => (tab.onclick = () => open(tab.dataset.view)));
byId("shown-category").onchange = byId("order").onchange = () => open(view.name);
byId("viewer").onclick = actions.view;
byId("grid").onclick = () => {
  isTouched = true;
  byId("grid").focus();
};
Object.assign(grid.hooks, { changed: updateTools, opened: actions.view });
Object.assign(sidebar.hooks, {
  picked(name) {
    if (grid.selected().length) return labelAs(name);
    byId("shown-category").value = name;
    open(view.name === "predicted" ? "predicted" : "labelled");
  },
  async rename(name) {
    const others = sidebar.names().filter((other) => other !== name);
    const to = await choose(`Rename or merge ${name}`, others, { initial: name, old: "Merge into ", fresh: "Rename to " });
    if (to && to !== name) changeCategories("rename", { name, to }, `${name} is now ${to}`);
  },
  async remove(name, size) {
    const question = `Delete the category ${name} and its ${count(size, "label")}? The photos stay.`;
    if (await isConfirmed(question)) changeCategories("delete", { name }, `Deleted ${name} and its labels`);
  },
});

enqueue(follow);
recall();
window.onpopstate = recall;
setInterval(() => document.hidden || enqueue(follow), 2000);
