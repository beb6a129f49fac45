// Requests go one at a time and in order, however fast the keys come.

import { say } from "./dom.js";

let queue = Promise.resolve();

export function enqueue(task) {
  queue = queue.then(task).catch((error) => say(error.message, { error: true }));
}
