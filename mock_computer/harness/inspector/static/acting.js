// Sends what a person asked for, and says how it went.

import { send } from "./api.js";
import { button, byId, h, prose } from "./dom.js";
import { pollNow } from "./polling.js";

const SHOWN_MS = 2500;
let timer;

export const dismiss = () => byId("notice").replaceChildren();

/** An error stays until it is dismissed, or the next action. */
export function notify(tone, text) {
  const close = button(".quiet", "✕", dismiss, { "aria-label": "Dismiss" });
  byId("notice").replaceChildren(h("div.line", h(`span.${tone}`, prose(text)), close));
  clearTimeout(timer);
  if (tone !== "bad") timer = setTimeout(dismiss, SHOWN_MS);
}

export const report = (error) => notify("bad", error.message);

/** The response, or nothing if the action was refused. */
export async function act(route, body, method = "POST") {
  dismiss();
  try {
    return await send(method, route, body);
  } catch (error) {
    return report(error);
  } finally {
    pollNow();
  }
}
