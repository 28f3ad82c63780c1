// The three views, and the counts on their tabs.

import { byId } from "./dom.js";
import { pollNow } from "./polling.js";

const NAMES = ["timeline", "files", "audit"];
const tab = (name) => byId(`tab-${name}`);
let current;

export const currentTab = () => current;

export function selectTab(chosen) {
  current = chosen;
  for (const name of NAMES) {
    tab(name).ariaSelected = name === chosen;
    tab(name).tabIndex = name === chosen ? 0 : -1;
    byId(name).hidden = name !== chosen;
  }
  byId("filters").hidden = chosen !== "timeline";
  pollNow();
}

function setCount(name, number, tone) {
  Object.assign(tab(name).firstElementChild, {
    textContent: number || "",
    className: `tag ${tone}`,
  });
}

export function showTabs(session, project) {
  tab("files").hidden = !session;
  tab("audit").hidden = !project;
  if (tab(current).hidden) selectTab("timeline");
  setCount("files", session?.artifacts, "faint");
  setCount("audit", project && project.errors + project.warnings, project?.errors ? "bad" : "warn");
}

for (const name of NAMES) tab(name).onclick = () => selectTab(name);
byId("tabs").onkeydown = ({ key }) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
  if (!step) return;
  const visible = NAMES.filter((name) => !tab(name).hidden);
  selectTab(visible.at((visible.indexOf(current) + step) % visible.length));
  tab(current).focus();
};
selectTab("timeline");
