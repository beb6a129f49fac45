// Small forms, and the writing of tags.

import { ask, say, showMessage } from "./api.js";
import { $, button, counted, fill, make } from "./dom.js";
import { allSent } from "./history.js";

const SIDECARS = ["tags", "Tags in sidecars, for your catalogue"];
const OTHERS = [["links", "Folders of links"], ["copies", "Folders of copies"], ["table", "Only the results"]];

// `submit` tells whether the form is done.
export function openForm(title, fields, action, submit) {
  const dialog = $("#form");
  const go = make("button.primary", {}, action);
  const buttons = make("p.buttons", {}, button("Close", () => dialog.close()), go);
  const form = make("form", {}, make("h2", {}, title), fields, buttons);
  form.onkeydown = (event) => {
    if (event.key === "Enter" && event.repeat) event.preventDefault();
  };
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (go.ariaDisabled === "true") return;
    go.ariaDisabled = "true";
    if (await submit(go)) dialog.close();
    go.ariaDisabled = "false";
  };
  fill(dialog, form).showModal();
  showMessage();
  return form;
}

export const labelled = (text, input) => make("label", {}, text, input);

export function select(name, options, value) {
  const entries = options.map(([key, text]) => make("option", { value: key }, text));
  return Object.assign(make("select", { ariaLabel: name }, entries), { value });
}

export function openWriting(choices) {
  const others = choices.isArchive ? (choices.hasXmp ? [] : [["table", "No sidecars"]]) : OTHERS;
  const output = select("Write", [SIDECARS, ...others], choices.output ?? "tags");
  const folder = make("input", { value: choices.folder ?? "" });
  const group = make("input", { value: choices.group ?? "" });
  const [ofFolder, ofGroup] = [labelled("Folder", folder), labelled("Parent keyword", group)];
  const outcome = make("div.outcome", { role: "status" });
  const first = choices.isArchive ? "Update the archive" : "Preview";
  let last = {};

  const form = openForm("Write tags", [output, ofFolder, ofGroup, outcome], first, async (go) => {
    if (last.isDone) return true;
    const body = { output: output.value, folder: folder.value, group: group.value };
    fill(outcome, make("p", {}, "Working…"));
    await allSent();
    try {
      last = await ask("write", { ...body, plan: last.plan ?? "", force: Boolean(last.needsForce) });
      say("error", "");
    } catch (error) {
      last = {};
      say("error", error.message);
    }
    fill(outcome, described(last));
    if (last.isDone) go.textContent = "Done";
    else if (last.needsForce) go.textContent = "Remove them, and write";
    else go.textContent = last.plan ? "Write" : first;
  });
  form.oninput = () => {
    last = {};
    fill(outcome);
    form.querySelector(".primary").textContent = first;
    ofFolder.hidden = !["links", "copies"].includes(output.value);
    ofGroup.hidden = Boolean(choices.isArchive);
  };
  form.oninput();
}

function described({ tags = {}, actions, changes = [], notes = [], isDone }) {
  const list = (lines) => make("ul", {}, lines.map((line) => make("li", {}, line)));
  const counts = Object.entries(actions ?? {}).map(([action, count]) => `${action} ${count.toLocaleString()}`);
  const summary = `${isDone ? "Changed" : "To change"}: ${counts.join(", ") || "nothing"}`;
  const lines = changes.map(([action, path, note]) => `${action} ${path}: ${note}`);
  return [
    list(Object.entries(tags).map(([tag, count]) => `${tag}: ${counted(count, "photo")}`)),
    actions && make("details", {}, make("summary", {}, summary), list(lines)),
    ...notes.map((note) => make("p", {}, note)),
  ];
}
