// Keeps the scroll positions through a reload. The browser doesn't, because the page draws late.

import { byId } from "./dom.js";

const KEY = "mock-computer.scroll";
const PANES = ["files", "audit", "details", "projects", "project-controls"];
const isReload = performance.getEntriesByType("navigation")[0]?.type === "reload";
const pending = (isReload && JSON.parse(sessionStorage.getItem(KEY))) || {};
const savers = Object.fromEntries(PANES.map((id) => [id, () => byId(id).scrollTop || undefined]));
sessionStorage.removeItem(KEY);

/** For a pane that restores itself. Returns the position that it saved before the reload. */
export function rememberScroll(id, save) {
  savers[id] = save;
  return pending[id];
}

/** Call it after drawing. Each pane is restored once, when it has grown long enough. */
export function restoreScroll() {
  for (const id of PANES) {
    const pane = byId(id);
    if (pane.scrollHeight - pane.clientHeight + 1 >= pending[id]) {
      pane.scrollTop = pending[id];
      delete pending[id];
    }
  }
}

export const forgetScroll = () => PANES.forEach((id) => delete pending[id]);

addEventListener("pagehide", () => {
  const positions = Object.entries(savers).map(([id, save]) => [id, save()]);
  sessionStorage.setItem(KEY, JSON.stringify(Object.fromEntries(positions)));
});
