// This tab's actions, for undo and redo. They outlast a reload.

const KEY = `history ${location.pathname}`;
const MOST = 100;

// A step is { action, text, scene }: the server's number for it, its message, and what was shown.
const stacks = JSON.parse(sessionStorage.getItem(KEY)) ?? { undo: [], redo: [] };

export const last = (stack) => stacks[stack].at(-1);

export function record(step) {
  stacks.undo = [...stacks.undo.slice(1 - MOST), step];
  stacks.redo = [];
  keep();
}

// Taking a step back is an action too, and taking that back is to redo the step.
export function reverse(stack, action) {
  const step = stacks[stack].pop();
  stacks[stack === "undo" ? "redo" : "undo"].push({ ...step, action });
  keep();
}

const keep = () => sessionStorage.setItem(KEY, JSON.stringify(stacks));
