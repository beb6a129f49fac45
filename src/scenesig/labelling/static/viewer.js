// One photo, enlarged, with its date, its path and every tag.

import { ask, say, showMessage } from "./api.js";
import { $, button, fill, linkTo, make, thumbnail } from "./dom.js";
import { allSent, change } from "./history.js";

// With `onPart`, it is opened from a question: it takes no answers, but can part a burst.
export function enlarge(photos, start, { onPart, onTags }) {
  const dialog = $("#viewer");
  let at = start;

  async function show(id = photos[at].id) {
    const photo = photos[at];
    const all = [photo.id, ...photo.twins];
    const side = make("aside", {}, button("Close", () => dialog.close(), ".plain"));
    fill(dialog, make("img", { src: `large/${id}`, alt: photo.name }), side);
    side.firstChild.focus();
    await allSent();
    const about = await ask("photo", { id }).catch((error) => say("error", error.message));
    if (!about || !side.isConnected) return;

    const covers = make("input", { type: "checkbox", checked: id === photo.id });
    async function answer(name, isYes) {
      const ids = covers.checked ? all : [id];
      const body = { kind: "photo", name, yes: isYes ? ids : [], no: isYes ? [] : ids, skipped: [] };
      const result = await change("answer", body, `${isYes ? "yes" : "no"} to ${name}`);
      if (result && ids.includes(photo.id)) onTags(photo, name, isYes);
      return result;
    }
    function part() {
      onPart(photo);
      show();
    }
    const frames = all.map((other) => button(thumbnail(other, "Another frame"), () => show(other)));
    const ofBurst = onPart
      ? button("Answer for the first alone", part)
      : make("label.tick", {}, covers, `Answer for all ${all.length}`);
    side.append(
      make("h2", {}, about.date),
      make("p.path", {}, about.path),
      make("div.chips", {}, about.tags.map((tag) => chip(tag, !onPart && answer))),
      ...(all.length > 1 ? [make("div.frames", {}, frames), ofBurst] : []),
      make("a", { href: `#/browse?folder=${about.folder}` }, "Show its folder"),
      make("a", { href: linkTo("new", "photo", id) }, "Start a tag from this photo"),
    );
  }

  dialog.onkeydown = (event) => {
    const next = at + { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!photos[next]) return;
    at = next;
    show();
  };
  dialog.onclose = () => $(`.card[data-id="${photos[at].id}"]`)?.focus();
  dialog.showModal();
  showMessage();
  show();
}

// It shows an answer at once, and takes it back if that could not be saved.
function chip(tag, answer) {
  const element = make("button.chip", { type: "button", disabled: !answer });
  function draw() {
    const guess = { sure: "a guess", unsure: "unsure" }[tag.guess];
    const said = tag.answer ? "yes" : "no";
    element.ariaPressed = String(tag.answer ?? tag.guess === "sure");
    fill(element, tag.name, make("small", {}, tag.answer === null ? guess : said));
  }
  element.onkeydown = (event) => {
    if (event.repeat && event.key === "Enter") event.preventDefault();
  };
  element.onclick = async () => {
    const before = tag.answer;
    tag.answer = element.ariaPressed !== "true";
    draw();
    if (!(await answer(tag.name, tag.answer))) tag.answer = before;
    draw();
  };
  draw();
  return element;
}
