// What the buttons and keys do. An action shows as done only once the server has saved it.

import { ask } from "./api.js";
import { choose } from "./chooser.js";
import { byId, count, isConfirmed, NONE, say } from "./dom.js";
import * as finish from "./finish.js";
import * as grid from "./grid.js";
import * as history from "./history.js";
import { enqueue } from "./queue.js";
import * as sidebar from "./sidebar.js";
import { follow, isPaged, load, open, show, shownAt, view } from "./views.js";

const DOUBLE_PRESS_MS = 700;

export let reversing = 0;

// `describe` is given the number of labels that changed. `scene` is what the user saw when they acted.
async function change(name, body, describe, scene) {
  let message;
  try {
    const { action, changed } = await ask(name, body);
    message = action === null ? "Nothing changed" : describe(changed);
    if (action !== null) history.record({ action, text: message, scene });
  } finally {
    await follow();
  }
  say(message);
}

function changeLabels(name, images, labelOf, describe) {
  if (!images.length) return;
  const labels = images.map((image) => [image.id, labelOf(image)]);
  const seen = images.map((image) => [image.id, image.label]);
  const ids = (some) => some.map((image) => image.id);
  const sure = ids(images.filter((image) => image.isSure && labelOf(image) === image.guess));
  const scene = { view, place: grid.place() };
  grid.advancePast(images);
  enqueue(async () => {
    if (scene.view.name === "measure") await ask("answered", { ids: ids(images) });
    await change(name, { labels, seen, sure }, describe, scene);
    const isFinished = view === scene.view && view.name === "suggestions" && grid.images().every((image) => image.label);
    if (isFinished) await load({ ...view, isUnasked: true });
  });
  grid.focus();
}

export function labelAs(name, images = grid.targets(), mayBeNew = false) {
  changeLabels(mayBeNew ? "assign" : "confirm", images, () => name, (changed) => `${count(changed, "image")} labelled ${name}`);
}

function accept(images, mayReplace) {
  if (performance.now() < shownAt + DOUBLE_PRESS_MS) return; // nobody has seen these yet
  const guessed = images.filter((image) => image.guess && (!image.label || mayReplace));
  changeLabels("accept", guessed, (image) => image.guess, (changed) => `Accepted for ${count(changed, "image")}`);
}

function changeCategories(name, body, text) {
  enqueue(async () => {
    await change(name, body, () => text);
    if (name !== "create" && isPaged()) await load({ name: view.name, earlier: [], category: body.name === view.category ? body.to : undefined });
  });
  grid.focus();
}

function reverse(stack) {
  reversing += 1;
  enqueue(async () => {
    const step = history.last(stack);
    if (!step) return say(`Nothing to ${stack}`);
    const { action } = await ask("undo", { action: step.action });
    history.reverse(stack, action ?? step.action);
    if (step.scene) {
      show(step.scene.view);
      grid.returnTo(step.scene.place);
    }
    await follow();
    say(action === null ? "Nothing changed: those labels have been changed since" : `${stack === "undo" ? "Undone" : "Redone"}: ${step.text}`);
  });
  enqueue(() => (reversing -= 1));
}

export const mayReplaceLabels = () => ["suspects", "measure"].includes(view.name);

const turnTo = (earlier) => open(view.name, { earlier, isFresh: false });

export const actions = {
  async label() {
    const images = grid.targets();
    const name = images.length && (await choose(`Label ${count(images.length, "image")} as`, sidebar.names));
    if (name) labelAs(name, images, true);
  },
  none: () => labelAs(NONE),
  accept: () => accept(grid.targets(), mayReplaceLabels()),
  // The server leaves alone each image that has been labelled since it was seen.
  "accept-all": () => view.name !== "suspects" && accept(grid.images()),
  // A wrong tag is not yet a photo of no category: it may be of another.
  async reject() {
    const images = grid.targets();
    if (view.name !== "measure" || !images.length) return;
    const others = () => sidebar.taught().filter((name) => images.some((image) => image.guess !== name));
    const name = others().length ? await choose("No. What is it instead?", () => [NONE, ...others()]) : NONE;
    if (name) labelAs(name, images, true);
  },
  // Its label may still be on its way, so the server says whether there was one.
  clear: () => changeLabels("confirm", grid.targets(), () => "", (changed) => `Cleared ${count(changed, "label")}`),
  similar: () => grid.current() && open("similar", { id: grid.current().id }),
  view: () => (byId("viewer").open ? byId("viewer").close() : grid.current() && (byId("viewer").showModal(), grid.hooks.changed())),
  undo: () => reverse("undo"),
  redo: () => reverse("redo"),
  next() {
    if (isPaged()) return actions["next-page"]();
    const ids = grid.images().filter((image) => !image.label).map((image) => image.id);
    if (view.name === "measure") {
      const { page = 0 } = view.answer;
      enqueue(() => (grid.images().every((image) => image.label) ? ask("measure-more", { page }) : say("Answer for these first")));
      return open("measure");
    }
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
  "next-page": () => view.answer.pagesLeft > 1 && turnTo([...view.earlier, grid.images().map((image) => image.id)]),
  "previous-page": () => turnTo(view.earlier.slice(0, -1)),
  async "new-category"() {
    const name = await choose("New category", () => []);
    if (name) changeCategories("create", { name }, `Made ${name}`);
  },
  async words() {
    const text = await choose("Find by words, such as beach, or pets=a dog or a cat", () => [], { fresh: "Look for: " });
    if (!text) return;
    enqueue(async () => {
      say("Looking… This takes some seconds. The first time, it fetches 813 MB.", { seconds: 3600 });
      await ask("create", { name: text.split("=")[0] });
      await follow();
      await load({ name: "words", text, earlier: [], isUnasked: true });
      say("");
    });
  },
  finish: () => enqueue(finish.open), // after the labels that are on their way
  help: () => byId("keys").showModal(),
};

export const categoryActions = {
  picked(name) {
    if (grid.selected().length) return labelAs(name);
    byId("shown-category").value = name;
    open(view.name === "predicted" ? "predicted" : "labelled", { isFresh: false });
  },
  async rename(name) {
    const others = () => sidebar.names().filter((other) => other !== name);
    const to = await choose(`Rename or merge ${name}`, others, { initial: name, old: "Merge into ", fresh: "Rename to " });
    if (to && to !== name) changeCategories("rename", { name, to }, `${name} is now ${to}`);
  },
  async remove(name, size) {
    const question = `Delete the category ${name} and its ${count(size, "label")}? The photos stay.`;
    if (await isConfirmed(question)) changeCategories("delete", { name }, `Deleted ${name} and its labels`);
  },
};
