// The three views, and the counts on their tabs.

import { navigate, NO_SELECTION } from "./address.js";
import { byId } from "./dom.js";

const NAMES = ["timeline", "files", "audit"];
const tab = (name) => byId(`tab-${name}`);
const offered = ({ feed, session }) => NAMES.filter((name) => (name === "files" ? session : feed));
let current;

export const tabOf = (view, address) =>
  offered(view).includes(address.tab) ? address.tab : "timeline";

export function selectTab(name) {
  if (name !== current) navigate({ ...NO_SELECTION, tab: name === "timeline" ? "" : name });
}

function setCount(name, number, tone) {
  Object.assign(tab(name).firstElementChild, {
    textContent: number || "",
    className: `tag ${tone}`,
  });
}

export function showTabs(view, chosen) {
  current = chosen;
  for (const name of NAMES) {
    tab(name).hidden = !offered(view).includes(name);
    tab(name).ariaSelected = name === chosen;
    tab(name).tabIndex = name === chosen ? 0 : -1;
    byId(name).hidden = name !== chosen;
  }
  byId("toolbar").hidden = !view.feed;
  byId("filters").hidden = chosen !== "timeline";
  setCount("files", view.session?.artifacts, "faint");
  setCount("audit", view.status?.findings, view.status?.errors ? "bad" : "warn");
}

for (const name of NAMES) tab(name).onclick = () => selectTab(name);
byId("tabs").onkeydown = ({ key }) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
  if (!step) return;
  const visible = NAMES.filter((name) => !tab(name).hidden);
  selectTab(visible.at((visible.indexOf(current) + step) % visible.length));
  tab(current).focus();
};
