// The hints that an empty timeline shows.

import { createSession } from "./actions.js";
import { linkTo } from "./address.js";
import { button, byId, drawIfChanged, h } from "./dom.js";
import { count } from "./format.js";

export function showEmptyState({ place, feed, status, projects }, hasRows) {
  const state = feed &&
    !hasRows && {
      place,
      filtered: feed.rows.length > 0,
      token: status.controls?.token,
      generation: status.controls?.generations[0],
      unattributed: projects.find(({ state }) => state === "unattributed").requests,
    };
  drawIfChanged(byId("empty"), state, () => state && emptyState(state));
}

function emptyState({ place, filtered, token, generation, unattributed }) {
  if (filtered) return h("p", "Nothing matches this filter.");
  if (!token) return h("p", "No request was made.");
  if (place.name) {
    return [
      h("h2", "This session has no events yet"),
      h(
        "p",
        "Send a goal from the box below. Try the scenarios question or report, or live to play the agent yourself.",
      ),
    ];
  }
  const curl = (route, body) =>
    `curl ${location.origin}${route} \\\n  -H 'Authorization: Bearer ${token}'` +
    (body ? ` \\\n  -d '${JSON.stringify(body)}'` : "");
  const agent = `/v${generation}/sessions/demo/agent`;
  const commands = [
    curl("/sessions", { name: "demo" }),
    curl(`${agent}/run`, { goal: "Total the ledger [scenario:report]" }),
    curl(`${agent}/events`),
  ];
  return [
    h("h2", "No request has reached this project"),
    unattributed > 0 &&
      h(
        "p",
        h("a", { href: linkTo({ project: "unknown" }) }, count(unattributed, "request")),
        " had no valid credential.",
      ),
    h("p", "Point your app at this server, or paste these lines into a terminal."),
    h("pre", commands.join("\n")),
    h("p", "Or play the client yourself."),
    button(".primary", "Make a session", () => createSession(place)),
  ];
}
