// Views, actions and keys. An action shows as done only once the server has saved it.

import { ask } from "./api.js";
import { choose } from "./chooser.js";
import { byId, count, say } from "./dom.js";
import * as grid from "./grid.js";
import * as sidebar from "./sidebar.js";

const HINTS = {
  opening: "A varied sample, grouped by likeness. Select images that belong together and press L to name them; skip any you don't care about.",
  suggestions: "The model is least sure of these. Correct the wrong guesses, then accept the rest.",
  predicted: "Unlabelled images by the model's guess. Correct any that are wrong.",
  labelled: "Your own examples, the latest first.",
  suspects: "Your other labels suggest a different category for these. Accept the guess, relabel, or leave them.",
  similar: "The nearest images in the whole collection, nearest first.",
};
const EMPTY = {
  suggestions: "Nothing is left to suggest. Reload the page to see those that you skipped.",
  suspects: "None of your labels looks wrong.",
};

const undoable = [];
const passed = new Set();
let view = { name: "suggestions" };
let queue = Promise.resolve();
let retry;
let rating;

// Requests go one at a time and in order, however fast the keys come.
function enqueue(task) {
  queue = queue.then(task).catch((error) => say(error.message, { error: true }));
}

function open(name, options = {}) {
  enqueue(() => load({ name, page: 0, ...options }));
  byId("grid").focus();
}

async function load(wanted) {
  clearTimeout(retry);
  const category = byId("shown-category").value;
  const body = { ...wanted, name: category, passed: [...passed], doubtfulFirst: Boolean(byId("order").value) };
  byId("grid").ariaBusy = "true";
  try {
    const answer = await ask(wanted.name, body);
    view = { ...wanted, page: answer.page, pages: answer.pages, opening: answer.opening };
    grid.show(answer.groups, Boolean(answer.opening));
    describeView(answer);
    if (answer.waiting && !grid.images().length) retry = setTimeout(() => enqueue(() => load(view)), 700);
  } finally {
    byId("grid").ariaBusy = "false";
  }
  rate(0);
}

function describeView(answer) {
  const shown = grid.images().length;
  let hint = shown ? HINTS[answer.opening ? "opening" : view.name] : EMPTY[view.name] ?? "There are none.";
  if (answer.waiting) hint = shown ? `${hint} More are still being classified.` : "Looking through the collection…";
  byId("hint").textContent = hint;
  document.querySelectorAll("[data-view]").forEach((tab) => (tab.ariaCurrent = String(tab.dataset.view === view.name)));
  byId("filters").hidden = !view.pages;
  byId("order").hidden = view.name !== "predicted";
  byId("next").hidden = Boolean(view.pages);
  byId("accept-all").hidden = view.name === "suspects" || !grid.images().some((image) => image.guess);
  if (!view.pages) return;
  byId("page-number").textContent = `${view.page + 1} of ${view.pages} · ${count(answer.total, "image")}`;
  byId("previous-page").disabled = view.page === 0;
  byId("next-page").disabled = view.page + 1 === view.pages;
}

function rate(delay) {
  clearTimeout(rating);
  rating = setTimeout(() => ask("quality").then(sidebar.showQuality, () => {}), delay);
}

async function change(name, body, done) {
  const answer = await ask(name, body);
  if (name !== "undo") undoable.push(answer.action);
  if (name === "rename") sidebar.keepPlace(body.name, body.to);
  sidebar.showState(answer.state);
  grid.relabel(answer.labels);
  say(done);
  rate(1500);
}

function assign(images, labelOf, done) {
  if (!images.length) return;
  const labels = images.map((image) => [image.id, labelOf(image)]);
  grid.advancePast(images);
  enqueue(async () => {
    await change("assign", { labels }, done);
    if (view.name === "suggestions" && grid.images().every((image) => image.label)) await load(view);
  });
  byId("grid").focus();
}

const labelAs = (name, images = grid.targets()) => assign(images, () => name, `${count(images.length, "image")} labelled ${name}`);

function accept(images) {
  const guessed = images.filter((image) => image.guess && (!image.label || view.name === "suspects"));
  assign(guessed, (image) => image.guess, `Accepted for ${count(guessed.length, "image")}`);
}

function changeCategories(name, body, done) {
  enqueue(async () => {
    await change(name, body, done);
    if (name !== "create" && !view.opening) await load(view); // its guesses use the old names
  });
  byId("grid").focus();
}

const actions = {
  async label() {
    const images = grid.targets();
    const name = images.length && (await choose(`Label ${count(images.length, "image")} as`, sidebar.names()));
    if (name) labelAs(name, images);
  },
  accept: () => accept(grid.targets()),
  // After the queue, so that a correction still on its way is not overwritten by the guess.
  "accept-all": () => enqueue(() => view.name !== "suspects" && accept(grid.images())),
  clear: () => assign(grid.targets(), () => "", "Cleared"),
  similar: () => grid.current() && open("similar", { id: grid.current().id }),
  view: () => (byId("viewer").open ? byId("viewer").close() : grid.current() && (byId("viewer").showModal(), updateTools())),
  undo: () =>
    enqueue(async () => {
      if (!undoable.length) return say("Nothing to undo");
      await change("undo", { action: undoable.at(-1) }, "Undone");
      undoable.pop();
      updateTools();
    }),
  next() {
    if (view.pages) return actions["next-page"]();
    if (view.name === "suggestions") grid.images().forEach((image) => passed.add(image.id));
    open("suggestions");
  },
  "next-page": () => open(view.name, { page: view.page + 1 }),
  "previous-page": () => open(view.name, { page: view.page - 1 }),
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
  for (const id of ["label", "similar", "view"]) byId(id).disabled = !image;
  byId("accept").disabled = !targets.some((x) => x.guess && x.guess !== x.label);
  byId("clear").disabled = !targets.some((x) => x.label);
  byId("undo").disabled = !undoable.length;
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
  a: () => grid.current() && grid.selectGroup(),
  b: () => open("predicted"),
  c: actions["new-category"],
  l: actions.label,
  m: actions.similar,
  n: actions.next,
  s: () => open("suggestions"),
  v: actions.view,
  z: actions.undo,
  "?": actions.help,
};

document.addEventListener("keydown", (event) => {
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const isShortcut = event.ctrlKey || event.metaKey || event.altKey;
  const pressesButton = event.target.matches("button") && ["Enter", " "].includes(key);
  if (byId("chooser").open || byId("keys").open || event.target.matches("select")) return;
  if (pressesButton || (isShortcut && key !== "z")) return;
  const category = /^[1-9]$/.test(key) && sidebar.names()[key - 1];
  if (!category && !KEYS[key]) return;
  event.preventDefault();
  if (byId("grid").ariaBusy === "true") return; // these images are about to be replaced
  if (category) labelAs(category);
  else KEYS[key](event.shiftKey);
});

for (const [id, action] of Object.entries(actions)) {
  byId(id).onclick = () => {
    byId("grid").focus();
    action();
  };
}
document.querySelectorAll("[data-view]").forEach((tab) => (tab.onclick = () => open(tab.dataset.view)));
byId("shown-category").onchange = byId("order").onchange = () => enqueue(() => load({ ...view, page: 0 }));
byId("viewer").onclick = actions.view;
byId("grid").onclick = () => byId("grid").focus();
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
  remove: (name) => changeCategories("delete", { name }, `Deleted ${name} and its labels; Z undoes that`),
});

const poll = () => ask("state").then(sidebar.showState);
enqueue(poll);
open("suggestions");
setInterval(() => document.hidden || enqueue(poll), 2000);
