// The one question, "Which of these are …?". Nothing is sent until the whole batch is done.

import { ask, say } from "./api.js";
import { labelled, openForm } from "./dialogs.js";
import { button, counted, fill, linkTo, make } from "./dom.js";
import { card, grid } from "./grid.js";
import { allSent, change } from "./history.js";
import { precisionOf } from "./overview.js";
import { enlarge } from "./viewer.js";

const LOOK_MILLISECONDS = 600; // after new photos appear, a key is not yet meant for them
const TABS = { unsure: "Teach", measure: "Measure", check: "Your answers" };
const KEYS = "Click or Space: yes or no · S: skip · V or right-click: enlarge · Enter: done";
const EMPTY = {
  unsure: "There is nothing more to ask.",
  measure: "No guess of this tag is left to measure.",
  check: "You have checked every answer.",
};

// For a tag, `kind` is one of the tabs. Otherwise it says where a new tag starts from.
export function question(main, kind, subject, scene) {
  const isNew = !(kind in TABS);
  const name = make("input", { ariaLabel: "The tag's name", placeholder: "name it", maxLength: 100, required: true });
  name.value = scene?.name ?? (kind === "words" ? subject : "");
  const standing = make("span.standing");
  const done = make("button.primary", { title: "Enter" }, isNew ? "Make the tag" : "Done");
  const title = make("h1", {}, "Which of these are ", isNew ? name : make("b", {}, subject), "?");
  const bar = make("form.bar", {}, title, standing, !isNew && tabs(kind, subject), done);
  const stage = make("div.stage");
  fill(main, bar, stage, make("p.hint", {}, KEYS));

  let photos = [];
  let isReady = false;

  function setReady(value) {
    isReady = value;
    stage.ariaBusy = done.ariaDisabled = String(!value);
  }

  function ifSeen(action) {
    if (isReady) action();
    else say("note", "Not taken: wait until you can see the photos");
  }

  function tell(...children) {
    if (stage.contains(document.activeElement)) main.focus();
    fill(stage, make("p", {}, ...children));
  }

  async function load() {
    try {
      await allSent();
      const { cards } = await ask("question", { kind, subject });
      if (!stage.isConnected) return;
      if (cards) return show(cards);
      tell("Learning from your answers first…");
      setTimeout(() => stage.isConnected && load(), 1000);
    } catch (error) {
      tell(`${error.message}. `, make("a", { href: "#/" }, "Back to the overview"));
    }
  }

  async function show(cards) {
    photos = cards;
    if (!photos.length) return tell(EMPTY[kind] ?? "Nothing was found.");
    const element = batch(photos, ifSeen, () => bar.requestSubmit());
    const hasCursor = document.activeElement === main || stage.contains(document.activeElement);
    fill(stage, element);
    if (hasCursor || document.activeElement === done) element.firstChild.focus();
    await Promise.allSettled([...element.querySelectorAll("img")].map((image) => image.decode()));
    setTimeout(() => element.isConnected && setReady(true), LOOK_MILLISECONDS);
  }

  async function send() {
    const ids = (test) => photos.filter(test).flatMap((photo) => [photo.id, ...photo.twins]);
    const body = {
      kind: isNew ? "start" : kind,
      name: isNew ? name.value : subject,
      yes: ids((photo) => !photo.isSkipped && photo.isYes),
      no: ids((photo) => !photo.isSkipped && !photo.isYes),
      skipped: ids((photo) => photo.isSkipped),
    };
    setReady(false);
    const result = await change("answer", body, `your answers for ${body.name}`, { photos, name: name.value });
    if (!stage.isConnected) return;
    if (!result) setReady(true);
    else if (isNew) location.hash = linkTo("tag", "unsure", result.tag);
    else load();
  }

  bar.onsubmit = (event) => {
    event.preventDefault();
    ifSeen(send);
  };
  main.onkeydown = (event) => {
    if (event.key === "Enter" && event.repeat) event.preventDefault();
    else if (event.target === main && ["Enter", "Space", "KeyS"].includes(event.code)) ifSeen(() => {});
  };
  (isNew ? name : main).focus();
  setReady(false);
  tell(kind === "words" && "Searching…");
  if (scene) show(scene.photos);
  else load();

  let isNamed = Boolean(name.value);
  return (state) => {
    const theme = kind === "theme" && state.themes?.find(({ id }) => String(id) === subject);
    if (theme?.name && !isNamed && !name.value) name.setRangeText(theme.name, 0, 0, "select");
    isNamed = true; // a name that came later could land among the letters that are being typed
    const tag = !isNew && state.tags.find((x) => x.name === subject);
    if (!tag) return fill(standing, isNew && "Click a photo to change its answer.");
    const verdict = tag.isSettled ? make("b.good", {}, "Good enough") : "More answers will help";
    fill(standing, kind === "measure" ? precisionOf(tag) : verdict, ` · ${counted(tag.count, "photo")}`);
  };
}

// The marks are kept on the photos themselves.
function batch(photos, ifSeen, onEnter) {
  const cards = new Map(photos.map((photo) => [photo, card(photo, () => ifSeen(() => toggle(photo)))]));
  const element = grid("batch", [...cards.values()]);
  const photoOf = ({ target }) => photos.find((photo) => cards.get(photo).contains(target));
  const toggle = (photo) => mark(photo, { isYes: photo.isSkipped || !photo.isYes, isSkipped: false });
  const look = (photo) => enlarge(photos, photos.indexOf(photo), { onPart });

  function mark(photo, marks) {
    Object.assign(photo, marks);
    cards.get(photo).ariaPressed = photo.isSkipped ? "mixed" : String(Boolean(photo.isYes));
  }

  function onPart(photo) {
    photo.twins = [];
    cards.get(photo).querySelector(".stack").remove();
  }

  element.oncontextmenu = (event) => {
    event.preventDefault();
    if (photoOf(event)) look(photoOf(event));
  };
  element.onkeydown = (event) => {
    const photo = photoOf(event);
    const action = {
      KeyS: () => mark(photo, { isSkipped: !photo.isSkipped }),
      KeyV: () => look(photo),
      Space: () => toggle(photo),
      Enter: onEnter,
      NumpadEnter: onEnter,
    }[event.code];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    if (!event.repeat) ifSeen(action);
  };
  element.onkeyup = (event) => {
    if (event.code === "Space") event.preventDefault(); // or Firefox would click too
  };
  for (const photo of photos) mark(photo, {});
  return element;
}

function tabs(kind, tag) {
  const links = Object.entries(TABS).map(([key, text]) =>
    make("a", { href: linkTo("tag", key, tag), ariaCurrent: key === kind ? "page" : null }, text));
  const photos = make("a", { href: `#/browse?${new URLSearchParams({ tag })}` }, "Photos");
  return make("nav", {}, links, photos, button("Edit", () => edit(tag), ".plain"));
}

function edit(tag) {
  const input = make("input", { value: tag, maxLength: 100, required: true });
  const remove = make("input", { type: "checkbox", onchange: () => (input.disabled = remove.checked) });
  const fields = [
    labelled("New name; that of another tag merges the two", input),
    make("label.tick", {}, remove, "Delete this tag and its answers"),
  ];
  openForm(`Edit ${tag}`, fields, "Save", async () => {
    const result = remove.checked
      ? await change("delete", { name: tag }, `deleting ${tag}`)
      : await change("rename", { name: tag, to: input.value }, `renaming ${tag}`);
    if (result) location.replace(result.tag ? linkTo("tag", "unsure", result.tag) : "#/");
    return result;
  });
}
