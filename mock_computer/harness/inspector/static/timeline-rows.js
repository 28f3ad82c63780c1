// What each kind of timeline row looks like.

import { h, tag } from "./dom.js";
import { clockTime, count, span } from "./format.js";
import { thumbnail } from "./pictures.js";

const HEIGHTS = { event: 24, request: 24, repeat: 22, gap: 12, turn: 32, note: 28 };
const PICTURE_HEIGHT = 80;
const STATUS_TONES = { ok: "good", partial: "warn", failed: "bad" };
const TYPE_TONES = { input: "info", needs_input: "warn", controller_changed: "human" };

export const heightOf = (row) => (row.event?.picture ? PICTURE_HEIGHT : HEIGHTS[row.kind]);
export const buildRow = (row, feed) => BUILDERS[row.kind](row, feed);

const option = (selector, key, ...cells) =>
  h(`div.row${selector}`, { id: key, role: "option" }, cells);

function eventRow({ key, event }, feed) {
  const tone = STATUS_TONES[event.status] ?? TYPE_TONES[event.type];
  const repeats = feed.repeatsOf(event);
  return option(
    ".event",
    key,
    h("time", clockTime(event.at)),
    h("span.number", String(event.id)),
    h(`span.clip.mono.${tone ?? "type"}`, event.type),
    h(
      "span.line",
      event.picture && thumbnail(feed, event.id),
      event.label && tag(tone ?? "faint", event.label),
      h(`span.clip.grow.${event.picture ? "faint" : ""}`, event.gist),
      repeats.length > 0 &&
        h("span.tag.warn", { title: [...new Set(repeats)].join(", ") }, `↻ ${repeats.length}`),
    ),
  );
}

function statusTone({ status, outcome }) {
  if (status >= 400) return "bad";
  return status && outcome !== "lost" ? "good" : "faint";
}

function requestRow({ key, request }, feed) {
  const { status, stream, outcome, fault } = request;
  const from = stream?.cursor == null ? "no cursor" : `after ${stream.cursor}`;
  return option(
    fault ? ".request.struck" : ".request",
    key,
    h("time", clockTime(request.at)),
    h("span.number", `#${request.seq}`),
    h("span.clip.mono", request.operation ?? "no route"),
    h(
      "span.line",
      h(`span.mono.${statusTone(request)}`, String(status ?? "···")),
      h("span.path.clip.mono.faint", `${request.method} ${request.path}`),
      stream && h("small.clip.faint", `${from} · ${count(stream.events, "event")}`),
      request.problem && tag("bad", request.problem),
      fault && tag("bad", `fault: ${fault}`),
      outcome !== "answered" && tag(outcome === "open" ? "info" : "bad", outcome),
      !feed.address.name && request.session && h("small.owner.clip", request.session),
    ),
  );
}

const BUILDERS = {
  event: eventRow,
  request: requestRow,
  repeat: ({ key, why, first, last, seq }) =>
    option(
      ".repeat.warn",
      key,
      h("time"),
      h("span.number", "↻"),
      h("span.clip.mono", why),
      h(
        "span.clip",
        `${first === last ? "Event" : "Events"} ${span(first, last)} sent again on #${seq}`,
      ),
    ),
  gap: ({ first, last }) =>
    h(
      "div.row.gap",
      h("span.line", `${first === last ? "id" : "ids"} ${span(first, last)} skipped`),
    ),
  turn: ({ number, scenario }) =>
    h("div.row.turn", h("strong", `Turn ${number}`), h("code.clip.faint", scenario)),
  note: ({ dropped }) =>
    h(
      "div.row.note.faint",
      `The journal has dropped the project's first ${count(dropped, "request")}.`,
    ),
};
