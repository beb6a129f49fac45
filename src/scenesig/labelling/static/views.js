// What the grid shows. Images are never replaced unasked, so a key reaches those that were seen.

import { ask } from "./api.js";
import { byId, count, isNone, percent } from "./dom.js";
import * as grid from "./grid.js";
import { enqueue } from "./queue.js";
import * as sidebar from "./sidebar.js";

const HINTS = {
  opening: "A varied sample, grouped by likeness. Select images that belong together and press L to name them. Press 0 for those that you don't want tagged.",
  suggestions: "These teach the model most, and its guesses are often wrong. Correct them, then accept the rest.",
  predicted: "Unlabelled images by the model's guess. Correct any that are wrong.",
  labelled: "Your own examples, the latest first.",
  suspects: "The labels that your others support least, the weakest first. Relabel a wrong one, and confirm a right one.",
  measure: "A random sample of the photos that would be tagged. Say no to the wrong ones, then yes to the rest.",
  words: "The best matches that SigLIP has seen. Confirm the right ones, and Suggestions finds the less typical ones.",
  similar: "The nearest images in the whole collection, nearest first.",
};
const EMPTY = {
  suggestions: "Nothing is left to suggest.",
  suspects: "You have confirmed every label.",
  measure: "The model would tag no unlabelled photo yet, so there is nothing to measure. Label some more suggestions.",
};
const START = { name: "suggestions", earlier: [] };
const RETRY_MS = 300;

// `earlier` has the images of each page before this one, and `answer` what the server sent for it.
export let view = { ...START, answer: { groups: [] } };
export let shownAt = 0;
let retry;

export const isPaged = () => "pagesLeft" in view.answer;

export function open(name, options = {}) {
  enqueue(() => load({ name, earlier: [], ...options }));
  grid.focus();
}

const request = ({ name, id, text, category, order, earlier, isFresh = true }) =>
  ask(name, { id, text, name: category, passed: earlier.flat(), doubtfulFirst: Boolean(order), isFresh });

export async function load(wanted) {
  const { category = byId("shown-category").value, order = byId("order").value } = wanted;
  byId("grid").ariaBusy = "true";
  try {
    show({ ...wanted, category, order, answer: await request({ ...wanted, category, order }) });
  } catch (error) {
    if (view.answer.waiting) byId("hint").textContent = error.message;
    throw error;
  } finally {
    byId("grid").ariaBusy = "false";
  }
  const loaded = view;
  if (loaded.answer.waiting) retry = setTimeout(() => enqueue(() => view === loaded && load(view)), RETRY_MS);
  else ask("suspect-count").then(sidebar.showSuspects, () => {});
}

export function show(shown) {
  clearTimeout(retry);
  // What follows a wait, or takes the place of a finished batch, may come just before a key.
  const isUnasked = view.answer.waiting || shown.isUnasked;
  shownAt = isUnasked ? performance.now() : -Infinity;
  view = { ...shown, isUnasked: false };
  remember(view);
  byId("shown-category").value = view.category;
  if (!byId("shown-category").value) byId("shown-category").selectedIndex = 0;
  byId("order").value = view.order;
  grid.show(view.answer.groups, Boolean(view.answer.opening));
  describe(view.answer);
}

// Back and reload return to a view.
function remember({ answer, ...wanted }) {
  const placeOf = (x) => JSON.stringify([x.name, x.id, x.text, x.earlier.length, "pagesLeft" in answer && x.category]);
  const isNew = history.state && placeOf(history.state) !== placeOf(wanted);
  history[isNew ? "pushState" : "replaceState"](wanted, "");
}

export const recall = () => enqueue(() => load(history.state ?? START).catch(() => load(START)));

function hintFor(answer) {
  if (answer.waiting) return `Looking through the collection… ${answer.progress ? percent(answer.progress) : ""}`;
  if (!grid.images().length && !answer.isGrowing) return EMPTY[view.name] ?? "There are none.";
  const hint = HINTS[answer.opening ? "opening" : view.name];
  if (answer.isGrowing) return `${hint} ${percent(answer.judged)} of the collection is sorted; the rest is added to the next pages.`;
  return answer.judged < 1 ? `${hint} These are from the ${percent(answer.judged)} that had been described; press B to look again.` : hint;
}

function describe(answer) {
  const isMeasuring = view.name === "measure";
  byId("hint").textContent = hintFor(answer);
  document.querySelectorAll("[data-view]").forEach((tab) => (tab.ariaCurrent = String(tab.dataset.view === view.name)));
  byId("filters").hidden = !isPaged();
  byId("order").hidden = view.name !== "predicted";
  byId("next").hidden = isPaged() || (isMeasuring && !answer.hasMore);
  byId("vouch").hidden = view.name !== "suspects";
  byId("reject").hidden = !isMeasuring;
  byId("label").hidden = byId("none").hidden = isMeasuring;
  byId("accept-all").hidden = view.name === "suspects" || !grid.images().some((image) => image.guess);
  byId("accept").firstChild.data = isMeasuring ? "Yes " : "Accept ";
  byId("accept-all").firstChild.data = isMeasuring ? "Yes to the rest " : "Accept the rest ";
  byId("next").firstChild.data = isMeasuring ? "Sample more " : "Next batch ";
  if (!isPaged()) return;
  const before = view.earlier.length;
  const place = `${before + 1} of ${before + Math.max(1, answer.pagesLeft)} · ${count(answer.total, "image")}`;
  byId("page-number").textContent = answer.waiting ? "" : place;
  byId("previous-page").disabled = before === 0;
  byId("next-page").disabled = answer.pagesLeft < 2;
}

// While a large collection is being sorted, this page stays and the following ones fill.
async function countPages() {
  const shown = grid.images().map((image) => image.id);
  if (!shown.length) return load({ ...view, isFresh: false, isUnasked: true });
  const { waiting, total, pagesLeft, judged, isGrowing } = await request({ ...view, earlier: [...view.earlier, shown], isFresh: false });
  if (!waiting) describe(Object.assign(view.answer, { total, pagesLeft: pagesLeft + 1, judged, isGrowing }));
}

// Another tab or a spreadsheet may have changed anything.
export async function follow() {
  const ids = grid.images().map((image) => image.id);
  const [state, { labels }] = await Promise.all([ask("state"), ask("labels", { ids })]);
  sidebar.showState(state);
  grid.relabel(labels);
  const isDead = ({ guess }) => guess && !isNone(guess) && !sidebar.names().includes(guess);
  if (grid.images().some(isDead)) await load({ ...view, isFresh: true, isUnasked: true }).catch(() => load(START));
}

export async function poll() {
  await follow();
  if (view.answer.isGrowing) await countPages();
}
