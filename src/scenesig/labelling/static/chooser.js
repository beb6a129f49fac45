// A dialog that picks a category by typing, or names a new one.

import { byId, element } from "./dom.js";

const [dialog, input, list] = ["chooser", "chooser-input", "chooser-options"].map(byId);
let names;
let options = [];
let active = 0;
let wording;
let settle;

// `known` gives the names, which may change while the dialog is open.
export function choose(title, known, { initial = "", old = "", fresh = "New category: " } = {}) {
  names = known;
  wording = { old, fresh };
  byId("chooser-title").textContent = title;
  input.value = initial;
  filter();
  dialog.showModal();
  input.select();
  return new Promise((resolve) => (settle = resolve));
}

export const update = () => dialog.open && filter(active ? options[active].name : null);

function filter(highlighted = null) {
  const typed = input.value.trim();
  const place = (name) => name.toLowerCase().indexOf(typed.toLowerCase());
  const startsWord = (name) => ` ${name.toLowerCase().replace(/[_-]/g, " ")}`.includes(` ${typed.toLowerCase().replace(/[_-]/g, " ")}`);
  const mayMerge = typed || !wording.old;
  const matches = names().filter((name) => mayMerge && place(name) >= 0);
  if (typed) matches.sort((a, b) => startsWord(b) - startsWord(a) || place(a) - place(b) || a.length - b.length);
  options = matches.map((name) => ({ name, text: wording.old + name }));
  if (typed && !matches.some((name) => name.toLowerCase() === typed.toLowerCase())) {
    // Enter completes the start of a word when labelling; it never merges on a partial match.
    const completes = !wording.old && matches.length && startsWord(matches[0]);
    options[completes ? "push" : "unshift"]({ name: typed, text: wording.fresh + typed });
  }
  active = Math.max(0, options.findIndex(({ name }) => name === highlighted));
  draw();
}

function draw() {
  list.replaceChildren(
    ...options.map(({ name, text }, at) =>
      element("li", { role: "option", ariaSelected: String(at === active), onclick: () => finish(name) }, text),
    ),
  );
  list.children[active]?.scrollIntoView({ block: "nearest" });
}

function finish(name) {
  settle(name);
  dialog.close();
}

input.addEventListener("input", () => filter());
input.addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step || !options.length) return;
  event.preventDefault();
  active = (active + step + options.length) % options.length;
  draw();
});
dialog.querySelector("form").addEventListener("submit", (event) => {
  event.preventDefault();
  if (options.length) finish(options[active].name);
});
dialog.addEventListener("cancel", () => settle(null));
dialog.addEventListener("click", (event) => event.target === dialog && finish(null));
