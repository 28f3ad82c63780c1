// Sends a user's action once, and shows the error if the server refuses it.

import { goTo } from "./address.js";
import { adminPath, historyPath, send } from "./api.js";
import { byId } from "./dom.js";
import { dismissNotice, showRefusal } from "./notice.js";
import { pollNow } from "./polling.js";

const underWay = new Set();

/** The response, or nothing if the action was refused, which is then said in `host`. */
export async function sendAction(host, route, body, method = "POST") {
  const action = JSON.stringify([method, route, body]);
  if (underWay.has(action)) return;
  underWay.add(action);
  dismissNotice();
  try {
    return await send(method, route, body);
  } catch (error) {
    showRefusal(host, error.message);
  } finally {
    underWay.delete(action);
    pollNow();
  }
}

export async function createSession(place, sandboxId) {
  const route = `${historyPath(place)}/sessions`;
  const response = await sendAction(byId("heading"), route, { sandbox_id: sandboxId });
  if (response) goTo(await response.json());
}

export async function resetProject({ place, projects }) {
  const { sessions } = projects.find(({ history }) => history === place.history);
  const inUse = sessions.some(({ state }) => state !== "ended");
  if (inUse && !confirm("A reset ends this project's sessions. You can still read their history.")) return;
  if (await sendAction(byId("heading"), `${adminPath(place)}/reset`))
    goTo({ project: place.project });
}

// By its second click, a double click may be over another button. A held key repeats likewise.
function ignoreRepeat(event) {
  event.preventDefault();
  event.stopPropagation();
}
document.addEventListener(
  "click",
  (event) => event.detail > 1 && event.target.closest("button:not(#theme)") && ignoreRepeat(event),
  { capture: true },
);
document.addEventListener(
  "keydown",
  (event) =>
    event.repeat &&
    event.key === "Enter" &&
    !event.target.matches("textarea") &&
    ignoreRepeat(event),
  { capture: true },
);
