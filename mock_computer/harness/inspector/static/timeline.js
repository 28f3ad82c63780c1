// The timeline: filtering, following new rows, and picking one by pointer or keyboard.

import { closeDetails, showEvent, showRequest } from "./details.js";
import { byId, drawIfChanged, h } from "./dom.js";
import { emptyState } from "./empty-state.js";
import { buildRow, heightOf } from "./timeline-rows.js";
import { WindowedList } from "./windowed-list.js";

const isTrouble = ({ kind, event, request }) =>
  kind === "repeat" ||
  event?.status === "failed" ||
  (request && (request.fault || request.status >= 400 || request.outcome === "lost"));

const SESSION_FILTERS = {
  Everything: () => true,
  Events: (row) => ["event", "gap", "turn"].includes(row.kind),
  Requests: (row) => ["request", "repeat", "note"].includes(row.kind),
  Trouble: isTrouble,
};
const PROJECT_FILTERS = {
  "All requests": () => true,
  "Without a session": (row) => row.request && !row.request.session,
  Trouble: isTrouble,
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
let feed, project, laidOut;
let selected = null; // a row's key
let following = true;
let lastScrollTop = 0;

const list = new WindowedList(viewport, {
  height: heightOf,
  build: (row) => buildRow(row, feed),
  signature: (row) => JSON.stringify([row, row.event && feed.repeatsOf(row.event)]),
  painted() {
    for (const row of viewport.querySelectorAll("[role=option]"))
      row.ariaSelected = row.id === selected;
    byId("latest").hidden = list.atEnd;
  },
});

const filters = () => (feed.address.name ? SESSION_FILTERS : PROJECT_FILTERS);
const isOption = (row) => row.event || row.request || row.kind === "repeat";

function wordsOf({ event, request, why }) {
  if (event) return [event.id, event.type, event.label, event.gist];
  if (!request) return [why];
  const { seq, operation, method, path, status, problem, fault, outcome, session } = request;
  return [`#${seq}`, operation, method, path, status, problem, fault, outcome, session];
}

/** `status` is the project's. */
export function showTimeline(latest, status) {
  [feed, project] = [latest, status];
  drawIfChanged(byId("show"), Object.keys(filters()), (names) =>
    names.map((name) => h("option", name)),
  );
  if (laidOut?.feed !== feed || laidOut.epoch !== feed.cursor.epoch) {
    closeDetails();
    list.clear();
    following = true;
  } else if (laidOut.version === feed.version) {
    return drawEmptyState();
  }
  layOut();
}

function layOut() {
  laidOut = { feed, epoch: feed.cursor.epoch, version: feed.version };
  const text = byId("search").value.trim().toLowerCase();
  const matches = (row) => !text || wordsOf(row).join(" ").toLowerCase().includes(text);
  list.show(feed.rows().filter(filters()[byId("show").value]).filter(matches));
  drawEmptyState();
  scrollAndPaint();
}

function drawEmptyState() {
  const filtered = byId("search").value.trim() !== "" || byId("show").selectedIndex > 0;
  const unused = !feed.requests.size && !feed.events.length;
  const wanted = project &&
    !list.rows.length && { address: feed.address, token: project.token, filtered, unused };
  drawIfChanged(byId("empty"), wanted, () => wanted && emptyState(wanted));
  viewport.hidden = !list.rows.length;
}

function scrollAndPaint() {
  if (following && !selected) list.scrollToEnd();
  lastScrollTop = viewport.scrollTop;
  list.paint();
}

function select(index) {
  const row = list.rows[index];
  const forget = () => {
    selected = null;
    following = list.atEnd;
    viewport.removeAttribute("aria-activedescendant");
    list.paint();
  };
  if (row.event) showEvent(feed, row.event, forget);
  else showRequest(feed.address, row.request?.seq ?? row.seq, forget);
  selected = row.key;
  list.reveal(index);
  list.paint();
  viewport.setAttribute("aria-activedescendant", row.key);
}

function move(step) {
  const options = list.rows.flatMap((row, index) => (isOption(row) ? index : []));
  const at = options.findIndex((index) => list.rows[index].key === selected);
  const wanted = (at < 0 ? options.length : at) + step;
  if (options.length) select(options[Math.max(0, Math.min(wanted, options.length - 1))]);
}

function refilter() {
  following = true;
  if (feed) layOut();
}

viewport.onclick = ({ target }) => {
  const key = target.closest("[role=option]")?.id;
  if (key) select(list.rows.findIndex((row) => row.key === key));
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
new ResizeObserver(scrollAndPaint).observe(viewport);
byId("show").onchange = byId("search").oninput = refilter;
byId("latest").onclick = () => {
  closeDetails();
  following = true;
  scrollAndPaint();
  viewport.focus();
};
