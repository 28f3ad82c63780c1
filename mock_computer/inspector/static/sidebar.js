// The list of projects and their sessions. The shown project also lists what has ended.

import { linkTo, samePlace } from "./address.js";
import { byId, drawIfChanged, h } from "./dom.js";
import { projectName, STATES } from "./format.js";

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

function section({ project, history, note, tone, sessions }, shown, endedSandboxes) {
  const hasEnded = (id) => history === shown.history && endedSandboxes.includes(id);
  const sandboxes = Map.groupBy(sessions, (session) => session.sandbox_id);
  return h(
    "section",
    link(
      ".project",
      { project, history },
      shown,
      h("span.clip.grow", projectName(project)),
      note && h(`small.${tone}`, note),
    ),
    [...sandboxes].map(([id, onIt]) => [
      (sandboxes.size > 1 || hasEnded(id)) &&
        h("p.sandbox.mono.faint.clip", hasEnded(id) ? `${id} ended` : id),
      onIt.map((session) => sessionLink({ project, history }, session, shown)),
    ]),
  );
}

/** Without what changes with every request, since a link that is rebuilt loses a click. */
function itemOf({ requests, state, ...rest }) {
  if (state === "strangers") return { ...rest, note: String(requests), tone: "bad" };
  return { ...rest, note: state !== "live" && state, tone: "faint" };
}

export function showProjects({ projects, place, status }) {
  const having = (...states) => projects.filter(({ state }) => states.includes(state));
  const [first, others] = [true, false].map((isDefault) =>
    having("live").filter(({ project }) => (project === "default") === isDefault),
  );
  const strangers = having("strangers").filter(({ requests }) => requests);
  const present = [...first, ...others, ...strangers].map(itemOf);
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
