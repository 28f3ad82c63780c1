// Describes each kind of timeline row. Both its element and its search text use that.

import { h } from "./dom.js";
import { clockTime, count, span } from "./format.js";
import { thumbnail } from "./pictures.js";

const HEIGHTS = { event: 24, request: 24, mark: 24, repeat: 22, gap: 12, turn: 32, note: 28 };
const PICTURE_HEIGHT = 80;
const STATUS_TONES = { ok: "good", partial: "warn", failed: "bad" };
const TYPE_TONES = { input: "info", needs_input: "warn", controller_changed: "human" };

export const heightOf = (row) => (row.event?.picture ? PICTURE_HEIGHT : HEIGHTS[row.kind]);
export const isSelectable = (row) => row.kind !== "gap" && row.kind !== "note";

export function statusTone({ status, outcome }) {
  if (status >= 400) return "bad";
  return status && outcome !== "lost" ? "good" : "faint";
}

/** `columns` are a time, a number and a type; `parts` fill the rest. Each is [selector, text]. */
function describe(row, feed) {
  const { columns = [], parts, style = "" } = DESCRIBERS[row.kind](row, feed);
  return { columns, parts: parts.filter((part) => part?.[1]), style };
}

export function buildRow(row, feed) {
  const { columns, parts, style } = describe(row, feed);
  return h(
    `div.row.${row.kind}.${style}`,
    isSelectable(row) ? { id: row.key, role: "option" } : {},
    columns.map(([selector, text]) => h(selector, text)),
    h(
      "span.line",
      row.event?.picture && thumbnail(feed, row.event.id),
      parts.map(([selector, text, title]) => h(selector, { title }, text)),
    ),
  );
}

const searched = new WeakMap(); // by what outlasts a row, since all rows are new after any news

export function textOf(row, feed) {
  const source = row.event ?? row.request ?? row;
  const additions = String(row.repeats ?? row.findings);
  if (searched.get(source)?.additions !== additions) {
    const { columns, parts } = describe(row, feed);
    const texts = [...columns, ...parts].map(([, text]) => text);
    searched.set(source, { additions, text: texts.join(" ").toLowerCase() });
  }
  return searched.get(source).text;
}

const columns = (at, number, type, tone = "") => [
  ["time", at === undefined ? "" : clockTime(at)],
  ["span.number", number],
  [`span.clip.mono.${tone}`, type],
];
const tag = (tone, text, title) => [`span.tag.${tone}`, text, title];
const owner = (name, feed) => !feed.place.name && ["small.owner.clip", name];

function describeEvent({ event, repeats = [] }) {
  const tone = STATUS_TONES[event.status] ?? (event.trouble ? "bad" : TYPE_TONES[event.type]);
  return {
    columns: columns(event.at, String(event.id), event.type, tone ?? "type"),
    parts: [
      tag(tone ?? "faint", event.label),
      [`span.clip.grow.${event.picture ? "faint" : ""}`, event.gist],
      ["small.files.clip.mono.faint", event.files?.join(", ")],
      repeats.length > 0 && tag("warn", `↻ ${repeats.length}`, [...new Set(repeats)].join(", ")),
    ],
  };
}

function describeRequest({ request, findings = [] }, feed) {
  const { status, stream, outcome, fault, subject, exit } = request;
  const from = stream?.cursor == null ? "no cursor" : `after ${stream.cursor}`;
  return {
    style: fault ? "struck" : "",
    columns: columns(request.at, `#${request.seq}`, request.operation ?? "no route"),
    parts: [
      [`span.mono.${statusTone(request)}`, String(status ?? "···")],
      ["span.subject.clip.mono", subject, subject],
      ["span.path.clip.mono.faint", `${request.method} ${request.path}`],
      tag(exit === "exit 0" ? "faint" : "bad", exit),
      stream && ["small.clip.faint", `${from} · ${count(stream.events, "event")}`],
      request.by_page && tag("faint", "by the inspector"),
      tag("bad", request.problem),
      fault && tag("bad", `fault: ${fault}`),
      outcome !== "answered" && tag(outcome === "open" ? "info" : "bad", outcome),
      ...[...new Set(findings)].map((name) => ["span.tag.flag.clip.warn", `⚑ ${name}`, name]),
      owner(request.session, feed),
    ],
  };
}

function describeMark({ mark }, feed) {
  const tone = mark.subject === "incident" ? "bad" : "faint";
  return {
    style: mark.subject === "incident" ? "struck" : "",
    columns: columns(mark.at, "", mark.subject, tone),
    parts: [tag(tone, mark.label), ["span.clip.grow.type", mark.text], owner(mark.session, feed)],
  };
}

const ids = (noun, first, last) => `${noun}${first === last ? "" : "s"} ${span(first, last)}`;

const DESCRIBERS = {
  event: describeEvent,
  request: describeRequest,
  mark: describeMark,
  repeat: ({ why, first, last, seq }) => ({
    style: "warn",
    columns: columns(undefined, "↻", why),
    parts: [["span.clip", `${ids("Event", first, last)} sent again on #${seq}`]],
  }),
  gap: ({ first, last }) => ({ parts: [["span", `${ids("id", first, last)} skipped`]] }),
  turn: ({ number, scenario }) => ({
    parts: [
      ["strong", `Turn ${number}`],
      ["code.clip.faint", scenario],
    ],
  }),
  note: ({ dropped }) => ({
    parts: [
      ["span.faint", `The journal has dropped the project's first ${count(dropped, "request")}.`],
    ],
  }),
};
