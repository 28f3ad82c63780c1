// What to do when there is nothing to show.

import { sendAction } from "./actions.js";
import { linkTo, addressOf } from "./address.js";
import { projectPath } from "./api.js";
import { button, h } from "./dom.js";

export async function createSession(address) {
  const response = await sendAction(`${projectPath(address)}/sessions`);
  if (response) location.hash = linkTo(addressOf(address.project, await response.json()));
}

export function emptyState({ address, token, filtered, unused }) {
  if (filtered && !unused) return h("p", "Nothing matches this filter.");
  if (address.name) {
    return [
      h("h2", "Nothing has happened in this session"),
      h("p", "Send a goal from the box below. Try the scenarios question, report or steerable."),
    ];
  }
  const curl = (route, body) =>
    `curl ${location.origin}${route} \\\n  -H 'Authorization: Bearer ${token}'` +
    (body ? ` \\\n  -d '${JSON.stringify(body)}'` : "");
  const commands = [
    curl("/sessions", { name: "demo" }),
    curl("/v1/sessions/demo/agent/run", { goal: "Total the ledger [scenario:report]" }),
    curl("/v1/sessions/demo/agent/events"),
  ];
  return [
    h("h2", "No request has reached this project"),
    h("p", "Point your app at this server, or paste these lines into a terminal."),
    h("pre", commands.join("\n")),
    h("p", "Or play the client yourself."),
    button(".primary", "Make a session", () => createSession(address)),
  ];
}
