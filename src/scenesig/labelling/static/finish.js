// The dialog that writes tags or links. Nothing is written that has not just been previewed.

import { ask } from "./api.js";
import { byId, count, element } from "./dom.js";

const [dialog, form, outcome] = ["finishing", "finish-form", "finish-outcome"].map(byId);
const WILL = { add: "to add", update: "to change", remove: "to remove", keep: "to leave as they are", skip: "that cannot be written" };
const DID = { add: "added", update: "changed", remove: "removed", keep: "left as they were", skip: "could not be written" };
const NOUNS = { tags: "Sidecars", links: "Links", copies: "Copies" };
let plan;
let force;

export async function open() {
  const { usualChoices } = await ask("state");
  for (const [name, value] of Object.entries(usualChoices)) form[name].value = value;
  forget();
  dialog.showModal();
}

function forget() {
  plan = null;
  byId("finish-write").textContent = "Write";
  outcome.replaceChildren();
  byId("finish-write").disabled = true;
  byId("finish-place").hidden = !["links", "copies"].includes(form.output.value);
}

async function attempt(doing, name, body, describe) {
  forget();
  outcome.append(element("p", {}, doing));
  byId("finish-choices").disabled = byId("finish-preview").disabled = true;
  try {
    const answer = await ask(name, body);
    outcome.replaceChildren(...describe(answer));
    plan = answer.plan;
    force = Boolean(answer.tooMany?.length);
    if (force) byId("finish-write").textContent = "Remove them and write";
    byId("finish-write").disabled = !plan;
  } catch (error) {
    outcome.replaceChildren(element("p", { className: "wrong" }, error.message));
  } finally {
    byId("finish-choices").disabled = byId("finish-preview").disabled = false;
  }
}

function changeList({ actions, changes }, words) {
  const noun = NOUNS[form.output.value];
  if (!noun) return [];
  const parts = Object.entries(actions).map(([action, number]) => `${number.toLocaleString("en")} ${words[action]}`);
  const lines = changes.map(([action, path, note]) => element("li", {}, element("b", {}, action), ` ${path} `, element("span", { className: "faint" }, note)));
  const more = Object.values(actions).reduce((sum, number) => sum + number, 0) - lines.length;
  if (more) lines.push(element("li", {}, `and ${more.toLocaleString("en")} more`));
  return [element("p", {}, element("b", {}, `${noun}: ${parts.join(", ") || "no change"}.`)), element("ul", {}, ...lines)];
}

function describePreview(answer) {
  const { ok = 0, unsure = 0, none = 0, skipped = 0 } = answer.statuses;
  const each = answer.tagged.map(([name, number]) => element("li", {}, element("b", {}, number.toLocaleString("en")), ` ${name}`));
  const isSorted = !byId("finish-place").hidden;
  const rest = [[isSorted ? 0 : unsure, "unsure"], [none, "in no category"], [skipped, "unreadable"]].filter(([number]) => number);
  const texts = [
    `${count(ok, "photo")} in a category.`,
    isSorted && unsure && `${unsure.toLocaleString("en")} are unsure, and are sorted apart.`,
    rest.length && `Left out: ${rest.map(([number, why]) => `${number.toLocaleString("en")} ${why}`).join(", ")}.`,
    answer.indistinct.length && `Only your own labels count for ${answer.indistinct.join(", ")}, which the model cannot yet tell from the rest.`,
    answer.leftOut.length && `Too few examples to learn: ${answer.leftOut.join(", ")}.`,
  ];
  const losses = answer.tooMany.map(([name, removed, present]) =>
    element("p", { className: "wrong" }, `${name} would lose ${removed.toLocaleString("en")} of its ${count(present, isSorted ? "link" : "tag")}.`),
  );
  return [...losses, element("p", {}, texts.filter(Boolean).join(" ")), element("ul", {}, ...each), ...changeList(answer, WILL)];
}

const describeResult = (answer) => [element("p", {}, `Saved ${answer.model} and ${answer.results}.`), ...changeList(answer, DID)];

form.oninput = forget;
form.onsubmit = (event) => {
  event.preventDefault();
  const body = { output: form.output.value, folder: form.folder.value, group: form.group.value };
  attempt("Classifying the whole collection…", "preview", body, describePreview);
};
byId("finish-write").onclick = () => attempt("Writing…", force ? "finish-by-force" : "finish", { plan }, describeResult);
byId("finish-close").onclick = () => dialog.close();
