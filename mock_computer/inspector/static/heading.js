// The heading: the state of the session or project, and its buttons.

import { createSession, resetProject, sendAction } from "./actions.js";
import { linkTo } from "./address.js";
import { sessionPath } from "./api.js";
import { button, byId, drawIfChanged, h, tag, withCodeSpans } from "./dom.js";
import { count, duration, listingOf, outcomeTags, projectName, STATES } from "./format.js";
import { setGate } from "./project-controls.js";

const heading = byId("heading");
let view;

// Each part is drawn by itself, so that a countdown doesn't rebuild a button under the pointer.
export function showHeading(latest) {
  view = latest;
  const { place, session } = view;
  const listing = listingOf(view);
  const name = place.name || projectName(listing);
  const tags = [...tagsOf(view), ...(session ? [] : outcomeTags(listing))];
  const label = session?.label || listing.title;
  drawIfChanged(byId("title"), [name, tags, label], () => [
    h("h1.clip", name),
    tags.map(([tone, text]) => tag(tone, text)),
    h("span.clip.faint", label),
  ]);
  drawIfChanged(byId("activity"), activityOf(view), withCodeSpans);
  drawIfChanged(byId("way-on"), wayOn(view), wayOnControl);
  drawIfChanged(byId("heading-buttons"), buttonsOf(view), (labels) =>
    labels.map((label) => button("", label, () => BUTTONS[label]())),
  );
}

function tagsOf({ place, status, session }) {
  if (!status || (place.name && !session)) return [["faint", "not found"]];
  const project = ["deleted", "reset"].includes(status.state) && [
    "warn",
    `project ${status.state}`,
  ];
  if (!session)
    return [project || (status.state === "live" && ["faint", "project"])].filter(Boolean);
  const { state, generation, sandbox_id } = session;
  const sandbox = status.sandboxes.findLast(({ id }) => id === sandbox_id);
  return [
    [STATES[state].tone, state === "human" ? "a person has control" : STATES[state].word],
    generation && ["faint", `/v${generation}`],
    sandbox?.state === "paused" && ["warn", "sandbox paused"],
    project,
  ].filter(Boolean);
}

function activityOf({ place, status, session }) {
  if (!status || (place.name && !session)) return "";
  if (status.state === "unattributed") return "Requests with a missing or unknown credential";
  if (!session) {
    const ended = status.sandboxes.filter((sandbox) => sandbox.ended).length;
    const running = status.sandboxes.filter(({ state }) => state === "running").length;
    return `${count(running, "Computer")} running${ended ? `, ${ended} ended` : ""}`;
  }
  const { turn, last_turn: last } = session;
  if (!turn) return last ? `Turn ${last.number} ended: ${last.ending}` : "No turn has run";
  const awaited = awaitedBy(turn, session.state);
  return `Turn ${turn.number} plays \`${turn.scenario}\`${awaited && ` · waiting for ${awaited}`}`;
}

function awaitedBy({ waiting_for, gate, remaining }, state) {
  if (state === "human") return "control to be handed back";
  if (gate) return `gate \`${gate}\``;
  return remaining === null ? waiting_for : `${duration(remaining)} to pass`;
}

/** It sits in the sentence that it belongs to, and far from Cancel. */
function wayOn({ place, session }) {
  const { turn, last_turn: last, state } = session ?? {};
  if (!turn) return last && { saved: linkTo({ ...place, row: `t${last.number}` }) };
  if (state === "human") return null;
  return turn.gate ? { gate: turn.gate } : turn.remaining !== null && { skip: true };
}

function wayOnControl(way) {
  if (!way) return null;
  if (way.saved) return h("a", { href: way.saved }, "Save as a scenario");
  if (way.gate)
    return button(".primary", "Open gate", () => setGate(heading, view.place, way.gate, "open"), {
      "aria-label": `Open gate ${way.gate}`,
    });
  return button("", "Skip the wait", () => inSession("skip", { turn_id: view.session.turn.id }), {
    title: "Advances the project's clock until this wait or this turn ends",
  });
}

function buttonsOf({ session, status }) {
  if (!status?.controls) return [];
  if (session && session.state !== "ended") {
    const control = session.state === "human" ? "Release control" : "Take control";
    return session.turn ? ["Cancel turn", control] : [control];
  }
  const possible = status.controls.usable_sandboxes.length > 0 ? ["New session"] : [];
  return session ? possible : [...possible, "Reset project"];
}

const inSession = (action, body) =>
  sendAction(heading, `${sessionPath(view.place)}/${action}`, body);

const BUTTONS = {
  "Cancel turn": () => inSession("cancel", { turn_id: view.session.turn.id }),
  "Take control": () => inSession("control", { controller: "human" }),
  "Release control": () => inSession("control", { controller: "agent" }),
  "New session": () => createSession(view.place, view.session?.sandbox_id),
  "Reset project": () => resetProject(view),
};
