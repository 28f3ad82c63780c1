// Polls the server, and passes the result to each part of the page.

import {
  currentAddress,
  navigate,
  NO_SELECTION,
  onNavigate,
  placeOf,
  samePlace,
  settle,
} from "./address.js";
import { showAgentBox } from "./agent-box.js";
import { ApiError, get, hasKey, historyPath, setKey } from "./api.js";
import { loadAudit, showAudit } from "./audit.js";
import { showBanners } from "./banners.js";
import { closeDetails, showDetails } from "./details.js";
import { byId, drawIfChanged, h, onSubmit } from "./dom.js";
import { loadFaultForm } from "./fault-form.js";
import { fileSubject, loadFiles, showFiles } from "./files.js";
import { listingOf, projectName } from "./format.js";
import { showHeading } from "./heading.js";
import { loadIncidents } from "./incident-form.js";
import { showMessageBox } from "./message-box.js";
import { dismissNotice } from "./notice.js";
import { keepPolling, pollNow } from "./polling.js";
import { showProjectControls } from "./project-controls.js";
import { rowSubject } from "./row-details.js";
import { forgetScroll, restoreScroll } from "./scroll-memory.js";
import { showProjects } from "./sidebar.js";
import { selectTab, showTabs, tabOf } from "./tabs.js";
import "./theme.js";
import { TimelineFeed } from "./timeline-feed.js";
import { showTimeline } from "./timeline.js";

const keyForm = byId("key-form");
/** The overview, with the `status`, `feed`, `session`, `files` and `audit` of its place, if any. */
let view;

const isShown = (address) => view && (!address.project || samePlace(address, view.asked));

/** Whether the address was of one run, and that is gone. */
function isDisplaced(asked, place) {
  const wasExact = asked.name ? asked.session : asked.history;
  return Boolean(wasExact) && !samePlace(asked, place);
}

async function refresh() {
  const asked = placeOf(currentAddress());
  const overview = await get(`/internal/overview?${new URLSearchParams(asked)}`);
  await loadFaultForm();
  if (!samePlace(asked, currentAddress())) return;
  const { place, later } = overview;
  const stays = samePlace(place, view?.place);
  const { row } = currentAddress();
  // An app that is started again takes the page along, unless its reader has a row open.
  if (later && stays && !view.later && !row) {
    view.later = later;
    return navigate({ ...later, ...NO_SELECTION });
  }
  const displaced = isDisplaced(asked, place);
  const unnoticed = displaced && (row || !samePlace(asked, view?.place));
  if (place.history) settle(place, { keepSelection: !displaced });

  const next = { ...overview, asked: place.history ? place : asked };
  next.displaced = stays ? view.displaced : unnoticed;
  if (place.history) next.status = await get(`${historyPath(place)}/status`);
  if (place.history && (place.session || !place.name)) {
    next.feed = stays ? view.feed : new TimelineFeed(place);
    await next.feed.refresh(next.status.flagged);
    next.session = next.feed.session;
    const tab = tabOf(next, currentAddress());
    if (tab === "files") next.files = await loadFiles(place, currentAddress().folder ?? "");
    if (tab === "audit") next.audit = await loadAudit(place);
    if (next.feed.more) pollNow();
  }
  if (next.status?.controls) next.incidents = await loadIncidents(place);
  if (!stays) dismissNotice();
  view = next;
  showConnection("good", "Live");
  show();
}

function show() {
  const address = currentAddress();
  if (!isShown(address)) return;
  const tab = tabOf(view, address);
  const hadFocus = hasFocus();
  byId("app").hidden = false;
  byId("version").textContent = view.version;
  document.title = `${view.place.name || projectName(listingOf(view))} · mock-computer`;
  showProjects(view);
  showHeading(view);
  showBanners(view);
  showTabs(view, tab);
  showAgentBox(view);
  showMessageBox(view);
  showProjectControls(view);
  const subject = { timeline: rowSubject, files: fileSubject }[tab];
  showDetails(address.row && view.feed && subject?.(view, address.row));
  showTimeline(view, address);
  showFiles(view);
  showAudit(view, address);
  restoreScroll();
  // A link can hide or remove itself, and the keyboard's focus must go somewhere.
  if (hadFocus && !hasFocus())
    [byId("rows"), byId(`tab-${tab}`), byId("theme")].find((to) => to.checkVisibility()).focus();
}

const hasFocus = () =>
  document.activeElement !== document.body && document.activeElement.checkVisibility();

function showConnection(tone, text) {
  drawIfChanged(byId("connection"), text, () => [
    h(`span.dot.${tone}`),
    h(`span.clip.${tone}`, text),
  ]);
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
    // A 404 means that something was dropped between two calls, and the next refresh will say so.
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
onNavigate(forgetScroll);
onNavigate(show);
onNavigate(pollNow);
addEventListener("keydown", (event) => {
  if (event.key === "Escape") {
    closeDetails();
    dismissNotice();
  } else if (event.key === "/" && !event.target.matches("input, select, textarea")) {
    event.preventDefault();
    selectTab("timeline");
    byId("search").focus();
  }
});
keepPolling(refreshOrExplain);
