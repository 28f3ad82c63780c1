// What to do when there is nothing to show.

import { act } from "./acting.js";
import { projectPath } from "./api.js";
import { button, h } from "./dom.js";
import { linkTo, placeOf } from "./place.js";

export async function createSession(place) {
  const response = await act(`${projectPath(place)}/sessions`);
  if (response) location.hash = linkTo(placeOf(place.project, await response.json()));
}

export function emptyState({ place, token, filtered, unused }) {
  if (filtered && !unused) return h("p", "Nothing matches this filter.");
  if (place.name) {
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
    button(".primary", "Make a session", () => createSession(place)),
  ];
}
