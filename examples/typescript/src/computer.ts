// Requests to one Computer, which stay correct when the network or the server fails.

import { setTimeout as sleep } from "node:timers/promises";

export interface Computer {
  url: string;
  token: string;
  /** The longest silence to put up with. Streams send a keep-alive every 20 s. */
  patienceMs: number;
}

export interface Request {
  method?: string;
  json?: unknown;
  bytes?: Uint8Array<ArrayBuffer>;
  headers?: Record<string, string>;
  signal?: AbortSignal | undefined;
}

/** The request had no effect, and sending it again won't help. */
export class Refused extends Error {
  readonly slug: string;
  readonly status: number;
  readonly requestId: string | null;

  constructor(slug: string, detail: string, response: Response) {
    super(`${slug}: ${detail}`);
    this.slug = slug;
    this.status = response.status;
    this.requestId = response.headers.get("x-request-id");
  }
}

/** It may or may not have taken effect, and may work later. */
export class Failed extends Error {
  retryAfterMs = 0;
}

const TRIES = 8;

/** Sends it until the whole answer has come. So it must be safe to repeat. */
export async function send(computer: Computer, path: string, request: Request = {}) {
  for (let failures = 1; ; failures++) {
    try {
      return await sendOnce(computer, path, request);
    } catch (error) {
      await backOff(error, failures, request.signal);
    }
  }
}

/** For a request that would take effect twice if it were repeated. */
export async function sendOnce(computer: Computer, path: string, request: Request) {
  const chunks = [];
  for await (const chunk of exchange(computer, path, request)) chunks.push(chunk);
  return Buffer.concat(chunks);
}

/** Runs a command. It is sent only once, because a repeat would run too. */
export async function exec(computer: Computer, session: string, json: { command: string }) {
  let stdout = "";
  const chunks = exchange(computer, `/sessions/${session}/exec`, { method: "POST", json });
  for await (const data of frames(chunks)) {
    const event = JSON.parse(data) as { type: string; text: string; error: { evalue: string } };
    if (event.type === "stdout") stdout += `${event.text}\n`;
    if (event.type === "execution_complete") return { stdout, exitCode: 0 };
    // After a timeout, `evalue` is not a number.
    if (event.type === "error") return { stdout, exitCode: Number(event.error.evalue) || null };
  }
  throw new Failed("The stream ended before the command did.");
}

/** Gives each event of a stream once and in order, through any reconnections. */
export async function* follow<Event extends { event_id: number }>(
  computer: Computer,
  path: string,
  signal?: AbortSignal,
  cursor = 0,
): AsyncGenerator<Event, never> {
  for (let failures = 1; ; failures++) {
    const headers = cursor ? { "last-event-id": String(cursor) } : {};
    try {
      for await (const data of frames(exchange(computer, path, { headers, signal }))) {
        const event = JSON.parse(data) as Event;
        if (event.event_id <= cursor) continue;
        yield event;
        [cursor, failures] = [event.event_id, 1];
      }
      throw new Failed("The stream ended early.");
    } catch (error) {
      await backOff(error, failures, signal);
    }
  }
}

async function* frames(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  let rest = "";
  for await (const chunk of chunks) {
    const blocks = (rest + decoder.decode(chunk, { stream: true })).split(/\r?\n\r?\n/);
    rest = blocks.pop() ?? ""; // only the blank line proves that an event is whole
    for (const block of blocks) {
      const lines = block.split("\n").filter((line) => line.startsWith("data:"));
      if (lines.length > 0) yield lines.map((line) => line.slice("data:".length)).join("\n");
    }
  }
}

/** One try, as the pieces of a successful answer's body. */
async function* exchange(computer: Computer, path: string, request: Request) {
  const { method = "GET", json, bytes, headers, signal } = request;
  const ending = new AbortController();
  const end = () => {
    ending.abort();
  };
  signal?.throwIfAborted();
  signal?.addEventListener("abort", end);
  const silence = setTimeout(end, computer.patienceMs);
  try {
    const response = await fetch(computer.url + path, {
      method,
      headers: {
        authorization: `Bearer ${computer.token}`,
        "content-type": bytes ? "application/octet-stream" : "application/json",
        ...headers,
      },
      body: bytes ?? (json === undefined ? null : JSON.stringify(json)),
      signal: ending.signal,
    });
    if (!response.ok) throw await errorOf(response);
    for await (const chunk of response.body ?? []) {
      silence.refresh();
      yield chunk as Uint8Array;
    }
  } catch (error) {
    signal?.throwIfAborted();
    if (error instanceof Refused || error instanceof Failed) throw error;
    throw new Failed(`${method} ${path} got no whole answer.`, { cause: error });
  } finally {
    clearTimeout(silence);
    signal?.removeEventListener("abort", end);
    end();
  }
}

async function errorOf(response: Response): Promise<Error> {
  const text = await response.text();
  const isProblem = response.headers.get("content-type") === "application/problem+json";
  const problem = (isProblem ? JSON.parse(text) : {}) as { type?: string; detail?: string };
  const slug = problem.type?.replace("/errors/", "") ?? String(response.status);
  const passes = [408, 429, 500, 502, 503, 504].includes(response.status);
  const detail = problem.detail ?? text;
  if (!passes && slug !== "control-not-held") return new Refused(slug, detail, response);
  const failed = new Failed(`${slug}: ${detail}`);
  failed.retryAfterMs = 1000 * (Number(response.headers.get("retry-after")) || 0);
  return failed;
}

async function backOff(error: unknown, failures: number, signal: AbortSignal | undefined) {
  if (!(error instanceof Failed) || failures >= TRIES) throw error;
  await sleep(error.retryAfterMs + 20 * 2 ** failures, undefined, { signal });
}
