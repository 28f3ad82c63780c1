// Calls to the server's own routes under /__mock. Pine's routes are never called from here.

const KEY = "mock-computer.key";
const TIMEOUT_MS = 25_000; // an action may wait 10 s for a command, or for a fault, twice

/** A refusal, or with status 0 a server that didn't answer. */
export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const hasKey = () => sessionStorage.getItem(KEY) !== null;
export const setKey = (key) => sessionStorage.setItem(KEY, key);

/** A template tag that percent-encodes whatever is interpolated. */
export const path = (parts, ...values) =>
  String.raw({ raw: parts }, ...values.map(encodeURIComponent));

export const adminPath = (place) => path`/projects/${place.project}`;
export const historyPath = (place) => path`/internal/histories/${place.history}`;
export const sessionPath = (place) => historyPath(place) + path`/sessions/${place.session}`;

/** A `body` that is a text is sent as it is. */
export async function send(method, route, body, signal = AbortSignal.timeout(TIMEOUT_MS)) {
  const headers = hasKey() ? { Authorization: `Bearer ${sessionStorage.getItem(KEY)}` } : {};
  const options = {
    method,
    headers,
    signal,
    body: typeof body === "object" ? JSON.stringify(body) : body,
    cache: "no-store",
  };
  const response = await fetch(`/__mock${route}`, options).catch(unreachable);
  if (response.ok) return response;
  throw new ApiError(response.status, (await response.json().catch(unreachable)).detail);
}

export const get = async (route) => (await send("GET", route)).json().catch(unreachable);

function unreachable() {
  throw new ApiError(0, "The server can't be reached.");
}
