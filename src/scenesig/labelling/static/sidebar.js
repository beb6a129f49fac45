// The categories, the progress of describing, and the estimates of accuracy.

import { byId, count, element, percent, say } from "./dom.js";

const ENOUGH = 5;
let categories = [];
let drawn = "";
let restored = 0;

export const hooks = { picked() {}, rename() {}, remove() {} };
export const names = () => categories.map((category) => category.name);

export function showState(state) {
  categories = state.categories;
  if (drawn !== (drawn = JSON.stringify(categories))) drawCategories();

  const labelled = categories.reduce((sum, category) => sum + category.count, 0);
  const parts = [count(state.images, "image"), `${labelled.toLocaleString("en")} labelled`];
  if (state.done < state.images) parts.push(`${percent(state.done / state.images)} described`);
  byId("progress").textContent = parts.join(" · ");
  byId("progress").title = `Labels are saved in ${state.table}`;
  byId("unskip").hidden = !state.passed;
  byId("unskip").textContent = `Suggest the ${state.passed.toLocaleString("en")} skipped again`;
  showProblems(state);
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
  const tool = (sign, title, onclick) => element("button", { className: "tool", title, ariaLabel: title, onclick }, sign);
  byId("categories").replaceChildren(
    ...categories.map(({ name, count: size }, at) =>
      element(
        "li",
        {},
        element(
          "button",
          { className: "name", title: "Label the selection with this, or browse it", onclick: () => hooks.picked(name) },
          element("kbd", {}, at < 9 ? String(at + 1) : ""),
          element("span", {}, name),
          element("b", { className: size < ENOUGH ? "few" : "" }, String(size)),
        ),
        tool("✎", `Rename or merge ${name}`, () => hooks.rename(name)),
        tool("✕", `Delete ${name}`, () => hooks.remove(name, size)),
      ),
    ),
  );
  byId("no-categories").hidden = categories.length > 0;
  const menu = byId("shown-category");
  const shown = menu.value;
  menu.replaceChildren(...names().map((name) => new Option(name, name, false, name === shown)));
}

export function showQuality(quality) {
  byId("untrained").hidden = quality.trained;
  byId("estimates").hidden = byId("save").disabled = !quality.trained;
  byId("suspect-count").hidden = !quality.suspects;
  byId("suspect-count").textContent = quality.suspects ?? "";
  if (!quality.trained) return;
  byId("expected").textContent = quality.expected === null ? "…" : percent(quality.expected);
  byId("held-out").textContent = percent(quality.heldOut);
}
