// The collection by tag, date, folder and words. The address holds the choices.

import { ask } from "./api.js";
import { labelled, openForm, select } from "./dialogs.js";
import { button, counted, fill, linkTo, make } from "./dom.js";
import { card, grid } from "./grid.js";
import { allSent, change } from "./history.js";
import { enlarge } from "./viewer.js";

let lastFilter = ""; // which keeps the focus when its choice has made the view anew

export function browse(main, query) {
  const chosen = { tag: "", period: "", words: "", ...Object.fromEntries(query), folder: Number(query.get("folder")) };
  const words = make("input", { type: "search", value: chosen.words, placeholder: "Search in words", ariaLabel: "Search in words" });
  const [ofTags, ofPlaces, total] = [make("span"), make("span"), make("span.standing")];
  const bar = make("form.bar", {}, ofTags, ofPlaces, words, total);
  const stage = make("div.stage", { ariaBusy: "true" }, make("p", {}, chosen.words && "Searching…"));
  const [element, end] = [grid("list", []), make("div.end")];
  const [photos, focused] = [[], lastFilter];
  let tags = null;
  let next = 0;

  function go(changes) {
    const pairs = Object.entries({ ...chosen, ...changes }).filter(([, value]) => value);
    location.hash = `#/browse?${new URLSearchParams(pairs)}`;
  }

  function filter(name, key, options) {
    const box = select(name, options, String(chosen[key]));
    box.onchange = () => {
      lastFilter = name;
      go({ [key]: box.value });
    };
    if (name === focused) queueMicrotask(() => box.focus());
    return box;
  }

  function onTags(photo, tag, isYes) {
    photo.tags = [...photo.tags.filter((x) => x !== tag), ...(isYes ? [tag] : [])];
    photo.caption.textContent = photo.tags.join(" · ");
  }

  async function more() {
    const start = next;
    next = null;
    await allSent();
    const page = await ask("browse", { ...chosen, start });
    next = page.next;
    for (const photo of page.cards) {
      photo.caption = make("span.caption", {}, photo.tags.join(" · "));
      element.append(card(photo, () => enlarge(photos, photos.indexOf(photo), { onTags }), photo.caption));
      photos.push(photo);
    }
    if (!start) begin(page);
  }

  function begin(page) {
    const years = [...new Set(page.months.map((month) => month.slice(0, 4)))];
    const periods = years.flatMap((year) => [year, ...page.months.filter((x) => x.startsWith(year))]);
    const dates = filter("Date", "period", [["", "Any date"], ...periods.map((x) => [x, x])]);
    const folders = filter("Folder", "folder", page.folders.map((name, at) => [at, at ? name : "Any folder"]));
    fill(ofPlaces, dates, folders);
    fill(total, counted(page.total, "photo"));
    if (chosen.words) bar.append(make("a", { href: linkTo("new", "words", chosen.words) }, "Make this a tag"));
    else if ((chosen.folder || chosen.period) && page.total) bar.append(button("Answer for all…", () => answerAll(page.total)));
    fill(stage, photos.length ? [element, end] : make("p", {}, "There are no such photos."));
    stage.ariaBusy = "false";
    if (photos.length) element.firstChild.tabIndex = 0;
  }

  function answerAll(count) {
    const name = make("input", { required: true, maxLength: 100 });
    name.setAttribute("list", "tag-names");
    const names = make("datalist", { id: "tag-names" }, (tags ?? []).map((value) => make("option", { value })));
    const answer = select("Answer", [["yes", "They all have it"], ["no", "None has it"]], "yes");
    const note = make("p", {}, "A photo that you have answered for keeps its answer.");
    openForm(`Answer for ${counted(count, "photo")}`, [labelled("Tag", name), names, answer, note], "Answer", async () => {
      const body = { ...chosen, name: name.value, isYes: answer.value === "yes" };
      const result = await change("answer-all", body, `the answer for ${counted(count, "photo")}`);
      if (result) dispatchEvent(new HashChangeEvent("hashchange"));
      return result;
    });
  }

  const load = () => more().catch((error) => {
    fill(stage, make("p", {}, `${error.message}. `, make("a", { href: "#/browse" }, "Show all photos")));
  });
  bar.onsubmit = (event) => {
    event.preventDefault();
    go({ words: words.value.trim() });
  };
  lastFilter = "";
  fill(main, bar, stage);
  const watch = ([entry]) => entry.isIntersecting && next && load();
  new IntersectionObserver(watch, { root: stage, rootMargin: "600px" }).observe(end);
  load();

  return (state) => {
    const names = state.tags.map((tag) => tag.name);
    if (JSON.stringify(names) === JSON.stringify(tags)) return;
    tags = names;
    fill(ofTags, filter("Tag", "tag", [["", "Any tag"], ...names.map((x) => [x, x])]));
  };
}
