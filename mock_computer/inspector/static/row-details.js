// What the details pane shows for each kind of timeline row.

import { get, historyPath } from "./api.js";
import { codeSection } from "./code-blocks.js";
import { h } from "./dom.js";
import { requestDetails } from "./request-details.js";
import { turnDetails } from "./turn-details.js";

export function rowSubject(view, key) {
  const { feed } = view;
  const row = feed.row(key);
  const id = `${feed.path}/${key}`;
  if (row) return { id, version: "", ...SUBJECTS[row.kind]?.(row, view) };
  const text = feed.more ? "Loading…" : "This row isn't in the timeline, or isn't kept any more.";
  return { id, title: "Details", version: text, load: async () => h("p.faint", text) };
}

const requestSubject = (row, { place }) => ({
  title: `Request #${row.request.seq} · ${row.request.operation ?? "no route"}`,
  version: JSON.stringify([row.request, row.findings]),
  load: async () =>
    requestDetails(await get(`${historyPath(place)}/requests/${row.request.seq}`), place),
});

const SUBJECTS = {
  request: requestSubject,
  repeat: ({ seq }, view) => requestSubject(view.feed.row(`r${seq}`), view),
  event: ({ event }, { feed }) => ({
    title: `Event ${event.id} · ${event.type}`,
    async load() {
      const { json, picture } = await get(`${feed.path}/events/${event.id}`);
      return [
        picture && h("img", { src: picture, alt: "Screenshot at full size" }),
        codeSection("Event", json, { json: true }),
      ];
    },
  }),
  turn: ({ number }, view) => ({
    title: `Turn ${number} as a scenario`,
    version:
      view.session.turn?.number === number
        ? JSON.stringify([view.feed.version, view.session.turn.written])
        : "over",
    load: () => turnDetails(view, number),
  }),
  mark: ({ mark }) => ({
    title: `${mark.subject[0].toUpperCase()}${mark.subject.slice(1)} · ${mark.label}`,
    load: async () => h("p", mark.text),
  }),
};
