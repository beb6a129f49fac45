// Names reach the page only as text nodes and properties, never as markup.

export const byId = (id) => document.getElementById(id);

export const NONE = "none";
export const isNone = (name) => name.toLowerCase() === NONE;

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export const percent = (share) => `${Math.round(100 * share)}%`;

export const count = (number, noun) =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

let fading;

export function say(text, { error = false, seconds = 3 } = {}) {
  const box = byId("message");
  box.textContent = text;
  box.classList.toggle("error", error);
  clearTimeout(fading);
  fading = setTimeout(() => (box.textContent = ""), 1000 * (error ? 12 : seconds));
}

export function isConfirmed(question) {
  const dialog = byId("question");
  byId("question-text").textContent = question;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}
