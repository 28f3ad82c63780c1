// Pictures are always data: URLs. Unlike a blob: URL, one doesn't share this page's origin.

import { get } from "./api.js";
import { h } from "./dom.js";

const KEPT = 64;
const FETCH_DELAY_MS = 60; // so that rows which merely fly past fetch nothing
const recent = new Map();

export const pictureUrl = (payload) => `data:${payload.media_type};base64,${payload.data}`;

export function thumbnail(feed, eventId) {
  const frame = h("span.thumbnail");
  const key = `${feed.cursor.epoch}.${eventId}`;
  const fill = (src) => frame.append(h("img", { src, alt: "Screenshot" }));
  const load = async () => {
    const url = pictureUrl((await get(`${feed.path}/events/${eventId}`)).payload);
    recent.set(key, url);
    if (recent.size > KEPT) recent.delete(recent.keys().next().value);
    fill(url);
  };
  if (recent.has(key)) fill(recent.get(key));
  else
    setTimeout(
      () => frame.isConnected && load().catch((error) => (frame.title = error.message)),
      FETCH_DELAY_MS,
    );
  return frame;
}
