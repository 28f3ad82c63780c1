// The current view. It is kept in the URL, so that reload, Back and a pasted link restore it.
// `#/PROJECT/NAME` means the latest of those names, and `history` and `session` say which exactly.

import { path } from "./api.js";

const PLACE = ["project", "history", "name", "session"];
const QUERY = ["history", "session", "tab", "show", "filter", "folder", "finding", "row"];
const WRITE_MS = 100; // browsers refuse more frequent changes of the URL, as a held key makes them
const listeners = [];
let address = read();
let standIn = {}; // the place that is shown while the URL names none
let writeTimer;

const pick = (source, keys) => Object.fromEntries(keys.map((key) => [key, source[key] ?? ""]));

export const placeOf = (source) => pick(source, PLACE);
export const samePlace = (a, b) => PLACE.every((key) => (a?.[key] ?? "") === (b?.[key] ?? ""));
export const currentAddress = () => address;
export const onNavigate = (listener) => listeners.push(listener);

export function linkTo(target) {
  const query = new URLSearchParams(
    QUERY.flatMap((key) => (target[key] ? [[key, target[key]]] : [])),
  );
  const names = target.name ? path`${target.project}/${target.name}` : path`${target.project}`;
  return `#/${names}${query.size ? `?${query}` : ""}`;
}

function read() {
  const [names, query] = location.hash.split(/\?(.*)/);
  const [project = "", ...rest] = names.split("/").slice(1).filter(Boolean);
  const given = Object.fromEntries(new URLSearchParams(query));
  // Neither kind of name has a character that needs encoding.
  return { ...given, project, name: rest.at(-1) ?? "" };
}

function write() {
  clearTimeout(writeTimer);
  writeTimer = undefined;
  if (address.project && location.hash !== linkTo(address))
    history.replaceState(null, "", linkTo(address));
}

function writeSoon() {
  if (writeTimer) return;
  write();
  writeTimer = setTimeout(write, WRITE_MS);
}

const announce = () => listeners.forEach((listener) => listener());

/** Changes some of the address. With `replace`, Back skips the address that it had. */
export function navigate(changes, { replace = false } = {}) {
  if (!replace) write();
  address = { ...address, ...(!address.project && standIn), ...changes };
  if (replace) writeSoon();
  else if (location.hash !== linkTo(address)) history.pushState(null, "", linkTo(address));
  announce();
}

/** What belongs to one place, and would mean something else in another. */
export const NO_SELECTION = { row: "", finding: "", folder: "" };

export const goTo = (place) => navigate({ ...placeOf(place), ...NO_SELECTION, tab: "" });

/** Writes down what the names turned out to mean. */
export function settle(place, { keepSelection }) {
  standIn = place;
  if (!address.project && !place.name) return; // so that the first session to appear is shown
  address = { ...address, ...place, ...(!keepSelection && NO_SELECTION) };
  write();
}

// Unlike `hashchange` this comes at once, and so ahead of a write that is waiting.
addEventListener("popstate", () => {
  address = read();
  announce();
});
