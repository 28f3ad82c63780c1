// Asks the server what is new, and hands that to each part of the page.

import { dismiss } from "./acting.js";
import { ApiError, get, hasKey, projectPath, setKey } from "./api.js";
import { showAudit } from "./audit.js";
import { showComposer } from "./composer.js";
import { closeDetails } from "./details.js";
import { byId, draw, h, onSubmit } from "./dom.js";
import { Feed } from "./feed.js";
import { showFiles } from "./files.js";
import { showHeading } from "./heading.js";
import { loadVocabulary, showLevers } from "./levers.js";
import { currentPlace, linkTo } from "./place.js";
import { keepPolling, pollNow } from "./polling.js";
import { showProjects } from "./sidebar.js";
import { currentTab, selectTab, showTabs } from "./tabs.js";
import "./theme.js";
import { showTimeline } from "./timeline.js";

const keyForm = byId("key-form");
let feed;

async function refresh() {
  const { version, projects } = await get("/internal/overview");
  await loadVocabulary();
  const place = currentPlace(projects);
  if (!feed || linkTo(feed.place) !== linkTo(place)) feed = new Feed(place);
  const listed = projects.find(({ id }) => id === place.project);
  const isShown = ({ name, sandbox_id }) => name === place.name && sandbox_id === place.sandbox;
  const exists = Boolean(listed && (!place.name || listed.sessions.some(isShown)));
  const project = listed && (await get(`${projectPath(place)}/status`));
  if (exists) await feed.refresh();
  const session = exists ? feed.session : undefined;

  byId("app").hidden = false;
  byId("version").textContent = version;
  document.title = `${place.name ?? place.project} · mock-computer`;
  showConnection("good", "Live");
  showGone(exists ? null : listed ? "session" : "project");
  showProjects(projects, place);
  showHeading(place, session, project);
  showTabs(session, project);
  showComposer(place, session);
  showLevers(place, project);
  showTimeline(feed, exists && project);
  if (currentTab() === "files") await showFiles(place);
  if (currentTab() === "audit") await showAudit(place);
  if (exists && feed.more) pollNow();
}

function showConnection(tone, text) {
  draw(byId("connection"), text, () => [h(`span.dot.${tone}`), h(`span.clip.${tone}`, text)]);
}

function showGone(what) {
  byId("gone").hidden = !what;
  draw(byId("gone"), what, () => what && `This ${what} doesn't exist any more.`);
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
    dismiss();
  } else if (event.key === "/" && !event.target.matches("input, select")) {
    event.preventDefault();
    selectTab("timeline");
    byId("search").focus();
  }
});
keepPolling(refreshOrExplain);
