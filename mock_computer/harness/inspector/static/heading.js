// What the session is doing and waiting for, with the buttons that can move it on.

import { sendAction } from "./actions.js";
import { sessionPath } from "./api.js";
import { button, byId, drawIfChanged, h, tag } from "./dom.js";
import { createSession } from "./empty-state.js";
import { count, STATES } from "./format.js";
import { setGate } from "./project-controls.js";

/** `session` and `project` are their statuses, and missing once they are gone. */
export function showHeading(address, session, project) {
  const sandboxes = project?.sandboxes;
  drawIfChanged(byId("heading"), [address, session, sandboxes], () =>
    address.name ? sessionHeading(address, session, sandboxes) : projectHeading(address, sandboxes),
  );
}

const title = (name, tags, line) =>
  h("div.grow", h("div.line", h("h1.clip", name), tags), h("p.clip", line));

function projectHeading(address, sandboxes) {
  if (!sandboxes) return title(address.project, tag("faint", "gone"));
  const running = sandboxes.filter((sandbox) => sandbox.state === "running").length;
  return [
    title(address.project, tag("faint", "project"), `${count(running, "Computer")} running`),
    button("", "New session", () => createSession(address)),
  ];
}

function sessionHeading(address, session, sandboxes) {
  if (!session) return title(address.name, tag("faint", "gone"));
  const { turn, state, generation, label } = session;
  const route = sessionPath(address);
  const sandbox = sandboxes.find(({ id }) => id === address.sandbox);
  const tags = [
    tag(STATES[state].tone, state === "human" ? "a person has control" : STATES[state].word),
    generation && tag("faint", `/v${generation}`),
    sandbox?.state === "paused" && tag("warn", "sandbox paused"),
    h("span.clip.faint", label),
  ];
  const controller = state === "human" ? "agent" : "human";
  return [
    title(address.name, tags, turn ? activity(turn) : "No turn is in progress"),
    h(
      "div.line",
      turn?.gate &&
        button(".primary", `Open gate ${turn.gate}`, () => setGate(address, turn.gate, "open")),
      turn && button("", "Cancel turn", () => sendAction(`${route}/cancel`, { turn_id: turn.id })),
      button("", state === "human" ? "Release control" : "Take control", () =>
        sendAction(`${route}/control`, { controller }),
      ),
    ),
  ];
}

function activity({ number, scenario, waiting_for, gate }) {
  const awaited = gate
    ? ["gate ", h("code", gate)]
    : waiting_for.replace(/^wait of (.*)/, "$1 to pass");
  return [
    `Turn ${number} plays `,
    h("code", scenario),
    waiting_for && [" · waiting for ", awaited],
  ];
}
