// The categories, the progress of describing, and the estimates of accuracy.

import { byId, count, element, percent, say } from "./dom.js";

const ENOUGH = 5;
let categories = [];
let drawn = "";
let restored = 0;

export const hooks = { picked() {}, rename() {}, remove() {} };
export const names = () => categories.map((category) => category.name);

export function showState(state) {
  // Categories keep their places while the page is open, so that their number keys do.
  const old = names();
  const place = ({ name }) => (old.includes(name) ? old.indexOf(name) : old.length);
  categories = state.categories.toSorted((a, b) => place(a) - place(b));
  if (drawn !== (drawn = JSON.stringify(categories))) drawCategories();

  const labelled = categories.reduce((sum, category) => sum + category.count, 0);
  const parts = [count(state.images, "image"), `${labelled.toLocaleString("en")} labelled`];
  if (state.done < state.images) parts.push(`${percent(state.done / state.images)} described`);
  if (state.skipped) parts.push(`${state.skipped.toLocaleString("en")} unreadable`);
  byId("progress").textContent = parts.join(" · ");
  byId("progress").title = `Labels are saved in ${state.table}`;
  if (state.failure) say(state.failure, { error: true });
  if (state.restored > restored) {
    const number = count(state.restored - restored, "label");
    say(`Another program saved an older copy of the table. Its edits are kept, and ${number} from this page put back.`, { seconds: 12 });
  }
  restored = state.restored;
}

export function keepPlace(oldName, newName) {
  if (names().includes(newName)) return;
  categories = categories.map((x) => (x.name === oldName ? { ...x, name: newName } : x));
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
        tool("✕", `Delete ${name}`, () => hooks.remove(name)),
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
  byId("unreadable").textContent = quality.unreadable ? `${count(quality.unreadable, "labelled file")} cannot be read.` : "";
  if (!quality.trained) return;
  byId("expected").textContent = quality.expected === null ? "…" : percent(quality.expected);
  byId("held-out").textContent = percent(quality.heldOut);
}
