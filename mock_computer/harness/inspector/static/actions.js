// Sends what a person asked for, and says how it went.

import { send } from "./api.js";
import { button, byId, h, withCodeSpans } from "./dom.js";
import { pollNow } from "./polling.js";

const SHOWN_MS = 2500;
let timer;

export const dismissNotice = () => byId("notice").replaceChildren();

/** An error stays until it is dismissed, or the next action. */
export function showNotice(tone, text) {
  const close = button(".quiet", "✕", dismissNotice, { "aria-label": "Dismiss" });
  byId("notice").replaceChildren(h("div.line", h(`span.${tone}`, withCodeSpans(text)), close));
  clearTimeout(timer);
  if (tone !== "bad") timer = setTimeout(dismissNotice, SHOWN_MS);
}

export const showError = (error) => showNotice("bad", error.message);

/** The response, or nothing if the action was refused. */
export async function sendAction(route, body, method = "POST") {
  dismissNotice();
  try {
    return await send(method, route, body);
  } catch (error) {
    return showError(error);
  } finally {
    pollNow();
  }
}
