// Asks the server what is new, and hands that to each part of the page.

import { dismissNotice } from "./actions.js";
import { currentAddress, linkTo } from "./address.js";
import { ApiError, get, hasKey, projectPath, setKey } from "./api.js";
import { showAudit } from "./audit.js";
import { closeDetails } from "./details.js";
import { byId, drawIfChanged, h, onSubmit } from "./dom.js";
import { showFiles } from "./files.js";
import { showHeading } from "./heading.js";
import { showMessageBox } from "./message-box.js";
import { keepPolling, pollNow } from "./polling.js";
import { loadFormChoices, showProjectControls } from "./project-controls.js";
import { showProjects } from "./sidebar.js";
import { currentTab, selectTab, showTabs } from "./tabs.js";
import "./theme.js";
import { TimelineFeed } from "./timeline-feed.js";
import { showTimeline } from "./timeline.js";

const keyForm = byId("key-form");
let feed;

async function refresh() {
  const { version, projects } = await get("/internal/overview");
  await loadFormChoices();
  const address = currentAddress(projects);
  if (!feed || linkTo(feed.address) !== linkTo(address)) feed = new TimelineFeed(address);
  const listed = projects.find(({ id }) => id === address.project);
  const isShown = ({ name, sandbox_id }) => name === address.name && sandbox_id === address.sandbox;
  const exists = Boolean(listed && (!address.name || listed.sessions.some(isShown)));
  const project = listed && (await get(`${projectPath(address)}/status`));
  if (exists) await feed.refresh();
  const session = exists ? feed.session : undefined;

  byId("app").hidden = false;
  byId("version").textContent = version;
  document.title = `${address.name ?? address.project} · mock-computer`;
  showConnection("good", "Live");
  showGone(exists ? null : listed ? "session" : "project");
  showProjects(projects, address);
  showHeading(address, session, project);
  showTabs(session, project);
  showMessageBox(address, session);
  showProjectControls(address, project);
  showTimeline(feed, exists && project);
  if (currentTab() === "files") await showFiles(address);
  if (currentTab() === "audit") await showAudit(address);
  if (exists && feed.more) pollNow();
}

function showConnection(tone, text) {
  drawIfChanged(byId("connection"), text, () => [
    h(`span.dot.${tone}`),
    h(`span.clip.${tone}`, text),
  ]);
}

function showGone(what) {
  byId("gone").hidden = !what;
  drawIfChanged(byId("gone"), what, () => what && `This ${what} doesn't exist any more.`);
}

function askForKey() {
  byId("app").hidden = true;
  keyForm.hidden = false;
  byId("key-refused").hidden = !hasKey();
  keyForm.elements.key.focus();
}

async function refreshOrExplain() {
  if (!keyForm.hidden) return;
  try {
    await refresh();
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    if (error.status === 401) askForKey();
    // A 404 means that something ended between two calls, and the next refresh will say so.
    else if (error.status !== 404) {
      byId("app").hidden = false;
      showConnection("bad", error.status ? error.message : "Server unreachable. Retrying…");
    }
  }
}

onSubmit(keyForm, ({ key }) => {
  setKey(key.value.trim());
  keyForm.reset();
  keyForm.hidden = true;
  pollNow();
});
addEventListener("hashchange", pollNow);
addEventListener("keydown", (event) => {
  if (event.key === "Escape") {
    closeDetails();
    dismissNotice();
  } else if (event.key === "/" && !event.target.matches("input, select")) {
    event.preventDefault();
    selectTab("timeline");
    byId("search").focus();
  }
});
keepPolling(refreshOrExplain);
