// The list of projects and their sessions. The shown project also lists what has ended.

import { linkTo, samePlace } from "./address.js";
import { byId, drawIfChanged, h } from "./dom.js";
import { outcomeTags, projectName, STATES } from "./format.js";

const nav = byId("projects");
let scrolledTo;

function link(selector, target, shown, ...children) {
  const current = samePlace(target, shown) && "page";
  return h(`a${selector}`, { href: linkTo(target), "aria-current": current }, children);
}

function sessionLink({ project, history }, { name, session, state }, shown) {
  const { tone, word } = STATES[state];
  return link(
    `.session.${state}-session`,
    { project, history, name, session },
    shown,
    h(`span.dot.${tone}`),
    h("span.clip.grow", name),
    h(`small.${tone}`, word),
  );
}

function section({ project, history, name, hint, notes, sessions }, shown, endedSandboxes) {
  const hasEnded = (id) => history === shown.history && endedSandboxes.includes(id);
  const sandboxes = Map.groupBy(sessions, (session) => session.sandbox_id);
  return h(
    "section",
    link(
      ".project",
      { project, history },
      shown,
      h("span.clip.grow", { title: hint }, name),
      notes.map(([tone, text]) => h(`small.${tone}`, text)),
    ),
    [...sandboxes].map(([id, onIt]) => [
      (sandboxes.size > 1 || hasEnded(id)) &&
        h("p.sandbox.mono.faint.clip", hasEnded(id) ? `${id} ended` : id),
      onIt.map((session) => sessionLink({ project, history }, session, shown)),
    ]),
  );
}

/** Without what changes with every request, since a link that is rebuilt loses a click. */
function itemOf(listing) {
  const { project, title, history, sessions, requests, state, verdict } = listing;
  const notes = outcomeTags(listing);
  if (state === "unattributed") notes.push(["bad", String(requests)]);
  else if (state !== "live" && !verdict) notes.unshift(["faint", state]);
  const hint = title ? `${title} (project ${project})` : project;
  return { project, history, name: projectName(listing), hint, notes, sessions };
}

export function showProjects({ projects, place, status }) {
  const having = (...states) => projects.filter(({ state }) => states.includes(state));
  const [first, others] = [true, false].map((isDefault) =>
    having("live").filter(({ project }) => (project === "default") === isDefault),
  );
  const unattributed = having("unattributed").filter(({ requests }) => requests);
  const present = [...first, ...others, ...unattributed].map(itemOf);
  const past = having("deleted", "reset").map(itemOf).reverse();
  // A reset brings an id back, and the later entry counts.
  const lastingIds = status?.sandboxes.filter(({ ended }) => !ended).map(({ id }) => id) ?? [];
  const ended =
    status?.sandboxes.map(({ id }) => id).filter((id) => !lastingIds.includes(id)) ?? [];
  drawIfChanged(nav, [present, past, place, ended], () => [
    present.map((item) => section(item, place, ended)),
    past.length > 0 && h("h2", "Earlier"),
    past.map((item) => section(item, place, ended)),
  ]);
  if (samePlace(place, scrolledTo)) return;
  scrolledTo = place;
  // Not `scrollIntoView`, which would move the point where the Tab key starts.
  const current = nav.querySelector("[aria-current]")?.getBoundingClientRect();
  const frame = nav.getBoundingClientRect();
  if (current)
    nav.scrollBy(
      Math.max(current.right - frame.right, 0),
      Math.max(current.bottom - frame.bottom, 0),
    );
}
