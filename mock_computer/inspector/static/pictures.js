// Pictures are always data: URLs. Unlike a blob: URL, one doesn't share this page's origin.

import { get } from "./api.js";
import { h } from "./dom.js";

const KEPT = 64;
const FETCH_DELAY_MS = 60; // so that rows which merely fly past fetch nothing
const recent = new Map();

export function thumbnail(feed, eventId) {
  const frame = h("span.thumbnail");
  const key = `${feed.path}/events/${eventId}`;
  const fill = (src) => frame.append(h("img", { src, alt: "Screenshot" }));
  const load = async () => {
    const url = (await get(key)).picture;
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
