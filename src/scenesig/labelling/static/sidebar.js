// The categories, the progress of describing, and the measured precision.

import { byId, count, element, isNone, percent, say } from "./dom.js";

const ENOUGH = 5;
let categories = [];
let drawn = "";
let restored = 0;

export const hooks = { changed() {}, picked() {}, rename() {}, remove() {} };
export const names = () => categories.map((category) => category.name);
export const taught = () => names().filter((name) => !isNone(name));

export function showState(state) {
  categories = state.categories.toSorted((a, b) => isNone(a.name) - isNone(b.name));
  if (drawn !== (drawn = JSON.stringify(categories))) drawCategories();

  const labelled = categories.reduce((sum, category) => sum + category.count, 0);
  const parts = [count(state.images, "image"), `${labelled.toLocaleString("en")} labelled`];
  if (state.done < state.images) parts.push(`${percent(state.done / state.images)} described`);
  byId("progress").textContent = parts.join(" · ");
  byId("progress").title = `Labels are saved in ${state.table}`;
  byId("unskip").hidden = !state.passed;
  byId("unskip").textContent = `Suggest the ${state.passed.toLocaleString("en")} skipped again`;
  byId("finish").disabled = !state.canLearn;
  showProblems(state);
  showMeasured(state);
  byId("obstacle").textContent = state.obstacle && `Your latest labels are kept, and go into the table as soon as they can: ${state.obstacle}`;
  if (state.failure) say(state.failure, { error: true });
  if (state.restored > restored) {
    const number = count(state.restored - restored, "label");
    say(`Another program saved an older copy of the table. Its edits are kept, and ${number} from this page put back.`, { seconds: 12 });
  }
  restored = state.restored;
}

function showProblems({ unreadable, problems }) {
  const [summary, list] = byId("problems").children;
  byId("problems").hidden = !unreadable;
  const title = `${count(unreadable, "file")} cannot be read`;
  if (summary.textContent === title) return;
  summary.textContent = title;
  const lines = problems.map(([path, reason]) => `${path}: ${reason}`);
  if (unreadable > lines.length) lines.push("and more; scenesig classify lists them all");
  list.replaceChildren(...lines.map((line) => element("li", {}, line)));
}

function drawCategories() {
  const keyOf = (name, at) => (isNone(name) ? "0" : at < 9 ? String(at + 1) : "");
  const tool = (sign, title, onclick) => element("button", { className: "tool", title, ariaLabel: title, onclick }, sign);
  byId("categories").replaceChildren(
    ...categories.map(({ name, count: size }, at) =>
      element(
        "li",
        {},
        element(
          "button",
          { className: "name", title: "Label the selection with this, or browse it", onclick: () => hooks.picked(name) },
          element("kbd", {}, keyOf(name, at)),
          element("span", {}, name),
          element("b", { className: size < ENOUGH ? "few" : "" }, String(size)),
        ),
        tool("✎", `Rename or merge ${name}`, () => hooks.rename(name)),
        tool("✕", `Delete ${name}`, () => hooks.remove(name, size)),
        element("small"),
      ),
    ),
  );
  byId("no-categories").hidden = categories.length > 0;
  const menu = byId("shown-category");
  const shown = menu.value;
  menu.replaceChildren(...names().map((name) => new Option(name, name, false, name === shown)));
  hooks.changed();
}

const interval = ({ low, high }) => (low === high ? "all were checked" : `${Math.floor(100 * low)} to ${Math.ceil(100 * high)}%`);

function advice({ isCurrent, labelled, changed, isSettled }) {
  if (!isCurrent) return `That was an earlier model, from ${count(labelled, "label")}. Open Measure for the present one.`;
  if (changed === null) return "More labels will help: there are few so far.";
  const effect = `your latest ones changed ${percent(changed)} of the tags.`;
  return isSettled ? `More labels no longer help much: ${effect}` : `More labels still help: ${effect}`;
}

function showMeasured({ canLearn, measured }) {
  const { overall, each = [], untagged = [], isCurrent } = measured ?? {};
  let text = canLearn ? "Open Measure to find out how many of the tags are right." : "The model starts learning at two images of one category.";
  if (isCurrent) text = "In Measure, answer for every photo of a category to get its figure.";
  if (each.length) text = advice(measured);
  byId("advice").textContent = text;
  byId("precision").hidden = !overall;
  if (overall) {
    byId("precision").children[0].textContent = percent(overall.share);
    byId("precision").children[1].textContent = `of ${count(measured.tags, "tag")} were right, by ${count(overall.answers, "answer")} (${interval(overall)})`;
  }
  const rows = byId("categories").querySelectorAll("small");
  categories.forEach(({ name }, at) => {
    const own = each.find((estimate) => estimate.name === name);
    const lack = isCurrent && untagged.includes(name) && !isNone(name) ? "no other photo is tagged" : "";
    rows[at].textContent = own ? `${percent(own.share)} right (${interval(own)})` : lack;
  });
}

export function showSuspects({ count: number }) {
  byId("suspect-count").hidden = !number;
  byId("suspect-count").textContent = number;
}
