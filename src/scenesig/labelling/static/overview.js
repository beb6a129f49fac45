// The first view: a person's tags, and then the collection's themes.

import { counted, fill, linkTo, make, percent, thumbnail } from "./dom.js";

export function precisionOf({ precision }) {
  if (!precision) return "not measured";
  return `${percent(precision.share)} right (${percent(precision.low)}–${percent(precision.high)})`;
}

function tile(href, cover, title, ...lines) {
  const images = make("span.cover", {}, cover.map((id) => thumbnail(id, "", "lazy")));
  return make("a.tile", { href }, images, make("b", {}, title), lines.map((x) => make("small", {}, x)));
}

function tagTile(tag) {
  const size = counted(tag.count, "photo") + (tag.isSettled ? " · good enough" : "");
  return tile(linkTo("tag", "unsure", tag.name), tag.cover, tag.name, size, precisionOf(tag));
}

function themeTile(theme, at) {
  const title = theme.name ? `${theme.name}?` : `Theme ${at + 1}`;
  return tile(linkTo("new", "theme", theme.id), theme.cover, title, counted(theme.size, "photo"));
}

export function overview(main) {
  const placeholder = "Or start from words, such as: a beach";
  const words = make("input", { placeholder, ariaLabel: "Start a tag from words", required: true });
  const start = make("form", {}, words);
  start.onsubmit = (event) => {
    event.preventDefault();
    location.hash = linkTo("new", "words", words.value.trim());
  };
  const tags = make("section", { id: "tags" });
  const themes = make("div.tiles", { id: "themes" });
  const skipped = make("details", { hidden: true });
  const advice = make("p", {}, "Groups of alike photos. Open one and name it, to make it a tag.");
  const heading = make("div.heading", {}, make("h2", {}, "Themes"), advice, start);
  fill(main, make("div.page", {}, tags, heading, themes, skipped));

  const shown = new Map();
  function renew(element, data, children) {
    if (shown.get(element) === JSON.stringify(data)) return;
    shown.set(element, JSON.stringify(data));
    const focused = element.contains(document.activeElement) && document.activeElement.href;
    fill(element, children());
    [...element.querySelectorAll("a")].find((link) => link.href === focused)?.focus();
  }

  return (state) => {
    tags.hidden = !state.tags.length;
    renew(tags, state.tags, () => [
      make("div.heading", {}, make("h2", {}, "Your tags")),
      make("div.tiles", {}, state.tags.map(tagTile)),
    ]);
    renew(themes, state.themes, () => state.themes?.map(themeTile) ?? make("p", {}, "Reading the photos…"));
    skipped.hidden = !state.unreadable;
    renew(skipped, state.unreadable, () => [
      make("summary", {}, `${counted(state.unreadable, "file")} could not be read`),
      make("ul", {}, state.problems.map(([path, reason]) => make("li", {}, `${path}: ${reason}`))),
    ]);
  };
}
