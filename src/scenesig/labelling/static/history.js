// Every change is one step. Steps are sent one at a time, in order, and outlast a reload.

import { ask, say } from "./api.js";
import { $ } from "./dom.js";

const KEY = `steps ${location.pathname}`;
const MOST_KEPT = 50;
const steps = JSON.parse(sessionStorage.getItem(KEY)) ?? { undo: [], redo: [] };
let queue = Promise.resolve();

function inTurn(job) {
  const done = queue.then(job).then(
    (result) => {
      say("error", "");
      return result;
    },
    (error) => say("error", error.message),
  );
  queue = done.then(keep);
  return done;
}

function keep() {
  const [undo, redo] = [steps.undo, steps.redo].map((list) => list.slice(-MOST_KEPT));
  sessionStorage.setItem(KEY, JSON.stringify({ undo, redo }));
  $("#undo").disabled = !undo.length;
  $("#redo").disabled = !redo.length;
  dispatchEvent(new Event("changed"));
}

// `scene` is what the view showed, so that undo can return to it. Gives nothing if it failed.
export function change(name, body, title, scene = null) {
  const place = location.hash;
  return inTurn(async () => {
    const result = await ask(name, body);
    if (result.action !== null) {
      steps.undo.push({ action: result.action, title, place, scene });
      steps.redo = [];
    }
    return result;
  });
}

// Gives the step, once it has been taken back or taken again.
export function travel(direction) {
  return inTurn(async () => {
    const step = steps[direction].at(-1);
    if (!step) return null;
    const { action } = await ask("undo", { action: step.action });
    steps[direction].pop();
    if (action === null) return say("note", "That has been changed since, so it stays");
    steps[direction === "undo" ? "redo" : "undo"].push({ ...step, action });
    say("note", `${direction === "undo" ? "Undone" : "Done again"}: ${step.title}`);
    return step;
  });
}

export const allSent = () => queue;

keep();
