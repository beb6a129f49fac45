// The address chooses the view. Each view gives a function that takes the server's latest state.

import { ask, say } from "./api.js";
import { browse } from "./browse.js";
import { openWriting } from "./dialogs.js";
import { $, counted, make } from "./dom.js";
import { travel } from "./history.js";
import { overview } from "./overview.js";
import { question } from "./question.js";

const POLL_MILLISECONDS = 1500;
let state = null;
let onState = () => {};
let asked = 0;
let timer;

function route(scene = null) {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  say("error", "");
  const main = make("main", { tabIndex: -1 });
  $("main").replaceWith(main);
  const [path, query] = location.hash.split("?");
  const [, view, kind, subject] = path.split("/").map(decodeURIComponent);
  if (view === "browse") onState = browse(main, new URLSearchParams(query));
  else if (view === "tag" || view === "new") onState = question(main, kind, subject, scene);
  else onState = overview(main);
  $("#home").ariaCurrent = view ? null : "page";
  $("#browse").ariaCurrent = view === "browse" ? "page" : null;
  if (state) onState(state);
}

async function poll() {
  clearTimeout(timer);
  const number = ++asked;
  const fresh = await ask("state").catch((error) => error);
  if (number !== asked) return;
  timer = setTimeout(poll, fresh.themes ? POLL_MILLISECONDS : POLL_MILLISECONDS / 4);
  say("trouble", fresh.message ?? fresh.trouble);
  if (fresh instanceof Error) return;
  state = fresh;
  const reading = state.done < state.images && `${state.done.toLocaleString()} read so far`;
  const parts = [state.name, counted(state.images, "photo"), reading, state.isLearning && "learning…"];
  $("#status").textContent = parts.filter(Boolean).join(" · ");
  $("#write").disabled = !state.tags.length;
  onState(state);
}

// Undo returns to the photos that it concerns, as they were marked.
async function step(direction) {
  const taken = await travel(direction);
  if (!taken) return;
  const isBack = direction === "undo";
  const stillHolds = taken.place.startsWith("#/browse") || (taken.scene && taken.place.startsWith("#/tag"));
  history.replaceState(null, "", isBack || stillHolds ? taken.place : "#/");
  route(isBack ? taken.scene : null);
}

$("#undo").onclick = () => step("undo");
$("#redo").onclick = () => step("redo");
$("#write").onclick = () => openWriting(state.writing);
addEventListener("hashchange", () => route());
addEventListener("changed", poll);
addEventListener("keydown", (event) => {
  if (event.code !== "KeyZ" || !(event.ctrlKey || event.metaKey) || event.target.matches("input")) return;
  event.preventDefault();
  if (!event.repeat) step(event.shiftKey ? "redo" : "undo");
});
route();
poll();
