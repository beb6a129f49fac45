// Requests, and the messages that they lead to.

import { $ } from "./dom.js";

const messages = { trouble: "", error: "", note: "" };
let timer;

export async function ask(name, body = {}) {
  const headers = { "Content-Type": "application/json" };
  const request = fetch(`api/${name}`, { method: "POST", headers, body: JSON.stringify(body) });
  const response = await request.catch(() => {
    throw new Error("scenesig label is not running; your earlier answers are saved");
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

// A trouble lasts while the server reports it, an error until the next step, and a note a moment.
export function say(kind, text) {
  if (messages[kind] === text && kind !== "note") return;
  if (kind === "trouble" && messages.error === messages.trouble) messages.error = ""; // it is mended
  messages[kind] = text;
  if (kind === "note") {
    clearTimeout(timer);
    if (text) timer = setTimeout(say, 3000, kind, "");
  }
  showMessage();
}

// Showing it anew puts it above whichever dialog has opened since.
export function showMessage() {
  const box = $("#message");
  box.textContent = messages.error || messages.note || messages.trouble;
  box.className = !messages.error && messages.note ? "note" : "";
  box.togglePopover(false);
  box.togglePopover(Boolean(box.textContent));
}
