// The timeline: filtering, following new rows, and picking one by pointer or keyboard.

import { navigate } from "./address.js";
import { byId, drawIfChanged, h } from "./dom.js";
import { showEmptyState } from "./empty-state.js";
import { rememberScroll } from "./scroll-memory.js";
import { buildRow, heightOf, isSelectable, textOf } from "./timeline-rows.js";
import { WindowedList } from "./windowed-list.js";

const isTrouble = ({ kind, event, request, mark, findings }) =>
  kind === "repeat" || findings || (event ?? request ?? mark)?.trouble;

// By their names in the address.
const SESSION_FILTERS = {
  "": ["Everything", () => true],
  events: ["Events", (row) => ["event", "gap", "turn"].includes(row.kind)],
  requests: ["Requests", (row) => ["request", "repeat", "note"].includes(row.kind)],
  trouble: ["Trouble", isTrouble],
};
const PROJECT_FILTERS = {
  "": SESSION_FILTERS[""],
  sessionless: ["Without a session", (row) => row.request && !row.request.session],
  trouble: SESSION_FILTERS.trouble,
};
const PAGE = 20;
const STEPS = {
  ArrowUp: -1,
  ArrowDown: 1,
  PageUp: -PAGE,
  PageDown: PAGE,
  Home: -Infinity,
  End: Infinity,
};

const viewport = byId("rows");
let feed;
let laidOut = {};
let selected = ""; // a row's key
let revealed = ""; // the selected row that has been scrolled to
let following = true;
let lastScrollTop = 0;
let lastHeight = 0;
let beforeReload = rememberScroll("rows", () =>
  following || !viewport.clientHeight ? undefined : viewport.scrollTop,
);

const list = new WindowedList(viewport, {
  height: heightOf,
  build: (row) => buildRow(row, feed),
  // A growing `size` isn't shown, and rebuilding a row under the pointer would lose a click.
  signature: (row) => JSON.stringify(row, (key, value) => (key === "size" ? undefined : value)),
  painted() {
    for (const row of viewport.querySelectorAll("[role=option]"))
      row.ariaSelected = row.id === selected;
    byId("latest").hidden = list.atEnd || Boolean(selected);
  },
});

const selectedIndex = () => (selected ? list.rows.findIndex((row) => row.key === selected) : -1);

export function showTimeline(view, { show = "", filter = "", row = "" }) {
  feed = view.feed;
  const filters = view.place.name ? SESSION_FILTERS : PROJECT_FILTERS;
  if (!Object.hasOwn(filters, show)) show = "";
  drawIfChanged(byId("show"), Object.keys(filters), (names) =>
    names.map((value) => h("option", { value }, filters[value][0])),
  );
  if (byId("show").value !== show) byId("show").value = show;
  if (byId("search").value !== filter) byId("search").value = filter;

  const text = filter.trim().toLowerCase().replace(/\s+/g, " ");
  const refiltered = laidOut.feed !== feed || laidOut.show !== show || laidOut.text !== text;
  if (laidOut.feed !== feed) list.clear();
  if (refiltered) [following, revealed] = [true, ""];
  else if (selected && !row) following = list.atEnd;
  if (refiltered || laidOut.version !== feed?.version) {
    laidOut = { feed, show, text, version: feed?.version };
    const matches = (row) => filters[show][1](row) && (!text || textOf(row, feed).includes(text));
    list.show(feed?.rows.filter(matches) ?? []);
  }
  selected = row;
  showEmptyState(view, list.rows.length > 0);
  viewport.hidden = !list.rows.length;
  scrollAndPaint();
}

function scrollAndPaint() {
  const index = selectedIndex();
  if (index < 0) {
    revealed = "";
    viewport.removeAttribute("aria-activedescendant");
    if (following) list.scrollToEnd();
  } else if (revealed !== selected && viewport.clientHeight) {
    revealed = selected;
    following = false;
    if (list.shows(index)) list.reveal(index);
    else list.center(index);
    viewport.setAttribute("aria-activedescendant", selected);
  }
  if (beforeReload !== undefined && feed && !feed.more) {
    [viewport.scrollTop, following, beforeReload] = [beforeReload, false, undefined];
  }
  lastScrollTop = viewport.scrollTop;
  list.paint();
}

function move(step) {
  const choices = list.rows.flatMap((row, index) => (isSelectable(row) ? index : []));
  if (!choices.length) return;
  const at = choices.indexOf(selectedIndex());
  const wanted = (at < 0 ? choices.length : at) + step;
  const index = choices[Math.max(0, Math.min(wanted, choices.length - 1))];
  list.reveal(index);
  navigate({ row: list.rows[index].key }, { replace: Boolean(selected) });
}

viewport.onclick = ({ target }) => {
  const row = target.closest("[role=option]")?.id;
  if (row) navigate({ row });
};
viewport.onkeydown = (event) => {
  if (!(event.key in STEPS)) return;
  event.preventDefault();
  move(STEPS[event.key]);
};
viewport.addEventListener("scroll", () => {
  // Only scrolling up ends the following. A view that shrinks also leaves the end.
  if (viewport.clientHeight)
    following = list.atEnd || (following && viewport.scrollTop >= lastScrollTop);
});
new ResizeObserver(() => {
  if (lastHeight && selectedIndex() >= 0) list.reveal(selectedIndex());
  lastHeight = viewport.clientHeight;
  scrollAndPaint();
}).observe(viewport);
byId("show").onchange = ({ target }) => navigate({ show: target.value });
byId("search").oninput = ({ target }) => navigate({ filter: target.value }, { replace: true });
byId("latest").onclick = () => {
  following = true;
  scrollAndPaint();
  viewport.focus();
};
