// What the details pane shows for each kind of timeline row.

import { get, historyPath } from "./api.js";
import { codeSection, maskedNote } from "./code-blocks.js";
import { button, h, saveAs } from "./dom.js";
import { requestDetails } from "./request-details.js";
import { turnDetails } from "./turn-details.js";

export function rowSubject(view, key) {
  const { feed } = view;
  const row = feed.row(key);
  const id = `${feed.path}/${key}`;
  if (row) return { id, version: "", ...SUBJECTS[row.kind]?.(row, view) };
  const text = feed.more ? "Loading…" : "The server doesn't have this row, or no longer keeps it.";
  return { id, title: "Details", version: text, load: async () => h("p.faint", text) };
}

const requestSubject = (row, { place }) => ({
  title: `Request #${row.request.seq} · ${row.request.operation ?? "no route"}`,
  version: JSON.stringify([row.request, row.findings]),
  load: async () =>
    requestDetails(await get(`${historyPath(place)}/requests/${row.request.seq}`), place),
});

function downloadButton(dataUrl, name) {
  const extension = dataUrl.match(/^data:image\/(\w*)/)[1];
  const save = () => {
    const bytes = atob(dataUrl.slice(dataUrl.lastIndexOf(",") + 1));
    saveAs(
      `${name}.${extension}`,
      Uint8Array.from(bytes, (byte) => byte.charCodeAt(0)),
    );
  };
  return h("div", button("", "Download", save));
}

const SUBJECTS = {
  request: requestSubject,
  repeat: ({ seq }, view) => requestSubject(view.feed.row(`r${seq}`), view),
  event: ({ event }, { feed }) => ({
    title: `Event ${event.id} · ${event.type}`,
    async load() {
      const { json, picture, masked } = await get(`${feed.path}/events/${event.id}`);
      return [
        picture && h("img", { src: picture, alt: "Screenshot at full size" }),
        picture && downloadButton(picture, `${feed.place.name}-event-${event.id}`),
        masked && maskedNote(),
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
