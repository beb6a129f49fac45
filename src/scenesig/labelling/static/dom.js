// Building elements. Text is only ever added as text.

export const $ = (selector) => document.querySelector(selector);

export function make(tag, properties = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  element.classList.add(...classes);
  Object.assign(element, properties);
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat().filter(Boolean));
  return element;
}

export const button = (text, onclick, kind = "") =>
  make(`button${kind}`, { type: "button", onclick }, text);

export const thumbnail = (id, alt = "", loading = "eager") =>
  make("img", { loading, alt, src: `thumbnail/${id}` });

export const percent = (share) => `${Math.round(100 * share)}%`;

export const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;

export const linkTo = (...parts) => `#/${parts.map(encodeURIComponent).join("/")}`;
