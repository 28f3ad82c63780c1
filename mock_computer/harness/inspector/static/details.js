// The pane for one event, request or file. Its contents are fetched when it opens.

import { get, projectPath } from "./api.js";
import { button, byId, h } from "./dom.js";
import { size } from "./format.js";
import { pictureUrl } from "./pictures.js";

const LONGEST = 200_000; // characters; laying out much more would freeze the page
const JSON_TOKEN = /("(?:[^"\\]|\\.)*":?)/;
const pane = byId("details");
let onClose, opener;

/** `load` gives the pane's contents. `closed` is called when they leave it. */
export async function showDetails(title, load, closed) {
  onClose?.();
  onClose = closed;
  if (!pane.contains(document.activeElement)) opener = document.activeElement;
  const body = h("div");
  const close = button(".quiet", "✕", closeDetails, { "aria-label": "Close details" });
  pane.replaceChildren(h("header.line", h("strong.clip.grow", title), close), body);
  pane.hidden = false;
  try {
    body.append(...(await load()));
  } catch (error) {
    body.append(h("p.bad", error.message));
  }
}

export function closeDetails() {
  if (pane.contains(document.activeElement)) opener?.focus();
  pane.hidden = true;
  pane.replaceChildren();
  onClose?.();
  onClose = undefined;
}

function json(value) {
  const text = JSON.stringify(value, null, 2);
  if (text.length > LONGEST)
    return h("pre", text.slice(0, LONGEST), h("span.faint", "… (clipped)"));
  const toneOf = (token) => (token.endsWith(":") ? "faint" : "good");
  return h(
    "pre",
    text.split(JSON_TOKEN).map((part, at) => (at % 2 ? h(`span.${toneOf(part)}`, part) : part)),
  );
}

export function showEvent(feed, { id, type, picture }, closed) {
  const load = async () => {
    const event = await get(`${feed.path}/events/${id}`);
    if (!picture) return [json(event)];
    const image = h("img", { src: pictureUrl(event.payload), alt: "Screenshot at full size" });
    event.payload.data = `(${size(event.payload.data.length)} of base64)`;
    return [image, json(event)];
  };
  showDetails(`Event ${id} · ${type}`, load, closed);
}

export function showRequest(address, seq, closed) {
  const load = async () => [json(await get(`${projectPath(address)}/requests/${seq}`))];
  showDetails(`Request #${seq}`, load, closed);
}
