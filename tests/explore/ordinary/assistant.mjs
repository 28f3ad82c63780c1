// A chat with the agent on /v2, with a transcript on stdout and in a file.
// The session outlives the program, so that the next chat has the agent's memory.

import { createHash, randomUUID } from "node:crypto";
import { appendFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

const { MOCK_COMPUTER_URL, MOCK_COMPUTER_TOKEN, MOCK_COMPUTER_SCRATCH } = process.env;
const SESSION = "assistant";
const AGENT = `/v2/sessions/${SESSION}/agent`;
const MESSAGES = [
  "[scenario:question] Look at the 東京 office's ledger 📒",
  "[scenario:report] Now write the report.",
];
const REPLY = "第1四半期でお願いします。";

const TIMEOUT_MS = 2000;
const TURN_MS = 600_000;
const MAX_ATTEMPTS = 5;
const MAX_QUESTIONS = 3;

class HttpError extends Error {
  constructor(response, text) {
    const isProblem = response.headers.get("content-type")?.includes("problem+json");
    const type = isProblem ? JSON.parse(text).type : undefined;
    super(`HTTP ${response.status} ${type ?? response.statusText}`);
    this.type = type;
    this.retryable = response.status >= 500 || [408, 429].includes(response.status);
    this.retryAfterMs = 1000 * (Number(response.headers.get("retry-after")) || 0);
  }
}

function log(level, message) {
  console.error(JSON.stringify({ time: new Date().toISOString(), level, message }));
}

function say(speaker, text) {
  console.log(`${speaker}: ${text}`);
  appendFileSync(join(MOCK_COMPUTER_SCRATCH, "transcript.txt"), `${speaker}: ${text}\n`);
}

async function send(method, path, { body, headers, signal } = {}) {
  const response = await fetch(MOCK_COMPUTER_URL + path, {
    method,
    headers: {
      authorization: `Bearer ${MOCK_COMPUTER_TOKEN}`,
      "content-type": "application/json",
      ...headers,
    },
    body: body && JSON.stringify(body),
    signal: signal ?? AbortSignal.timeout(TIMEOUT_MS),
  });
  if (!response.ok) throw new HttpError(response, await response.text());
  return response;
}

// Waits before the next attempt, or throws the error if there should be none.
async function backOff(what, error, attempt) {
  if (error.retryable === false || attempt >= MAX_ATTEMPTS) throw error;
  const delay = (error.retryAfterMs ?? 0) + 50 * 2 ** (attempt - 1) * (1 + Math.random() / 2);
  log("warn", `${what}: ${error.message}; retrying in ${Math.round(delay)} ms`);
  await sleep(delay);
}

async function retrying(what, action) {
  for (let attempt = 1; ; attempt++) {
    try {
      return await action();
    } catch (error) {
      await backOff(what, error, attempt);
    }
  }
}

function api(method, path, options) {
  return retrying(`${method} ${path}`, async () => (await send(method, path, options)).json());
}

async function* parseEvents(body, onChunk) {
  const decoder = new TextDecoder();
  let buffer = "";
  for await (const chunk of body) {
    onChunk();
    buffer += decoder.decode(chunk, { stream: true });
    const frames = buffer.split("\n\n");
    buffer = frames.pop();
    for (const frame of frames) {
      const data = frame.split("\n").filter((line) => line.startsWith("data:"));
      if (data.length) yield JSON.parse(data.map((line) => line.slice(5)).join("\n"));
    }
  }
}

// Yields each of the session's events once, from the turn's first.
async function* events(turn) {
  const deadline = Date.now() + TURN_MS;
  let cursor = turn.first_event_id - 1;
  let failures = 0;
  while (Date.now() < deadline) {
    const connection = new AbortController();
    const watchdog = setTimeout(() => connection.abort(), TIMEOUT_MS);
    let response;
    try {
      response = await send("GET", `${AGENT}/events?frames=none`, {
        headers: cursor > 0 ? { "last-event-id": String(cursor) } : {},
        signal: connection.signal,
      });
      for await (const event of parseEvents(response.body, () => watchdog.refresh())) {
        if (event.event_id <= cursor) continue;
        cursor = event.event_id;
        failures = 0;
        yield event;
      }
      throw new Error("the stream ended");
    } catch (error) {
      const wentQuiet = response && connection.signal.aborted;
      if (!wentQuiet) await backOff("events", error, ++failures);
    } finally {
      clearTimeout(watchdog);
      connection.abort();
    }
  }
}

async function follow(turn) {
  for await (const { type, turn_id, payload } of events(turn)) {
    if (turn_id !== turn.turn_id) continue;
    if (type === "input") say("you", payload.text);
    if (type === "progress") say("agent", payload.text);
    if (type === "activity" && payload.state !== "running") say(payload.state, payload.title);
    if (type === "result") return payload;
  }
  throw new Error("the turn took too long");
}

async function saveFiles(turn) {
  const path = `/v1/sessions/${SESSION}/artifacts`;
  const { artifacts } = await api("GET", `${path}?turn_id=${turn.turn_id}`);
  await Promise.all(artifacts.map((artifact) => saveFile(`${path}/${artifact.id}`, artifact)));
}

async function saveFile(path, { filename, sha256 }) {
  const content = await retrying(filename, async () => {
    const bytes = Buffer.from(await (await send("GET", path)).arrayBuffer());
    if (createHash("sha256").update(bytes).digest("hex") !== sha256) throw new Error("bad checksum");
    return bytes;
  });
  writeFileSync(join(MOCK_COMPUTER_SCRATCH, basename(filename)), content);
  say("saved", filename);
}

async function chat(goal) {
  const headers = { "idempotency-key": randomUUID() };
  let turn = await api("POST", `${AGENT}/run`, { body: { goal }, headers });
  for (let questions = 0; ; questions++) {
    const result = await follow(turn);
    say("agent", result.summary);
    if (result.artifacts.length) await saveFiles(turn);
    if (result.terminal_reason === "completed") return;
    if (result.terminal_reason !== "needs_input" || questions === MAX_QUESTIONS) {
      throw new Error(`the turn ended as ${result.terminal_reason}`);
    }
    turn = await api("POST", `${AGENT}/answer`, { body: { turn_id: turn.turn_id, answer: REPLY } });
  }
}

// A turn that nobody follows would keep working, and keep the session busy.
async function cancelOpenTurn() {
  try {
    const { turn } = await api("GET", AGENT);
    if (["running", "needs_input"].includes(turn?.state)) {
      await api("POST", `${AGENT}/cancel`, { body: { turn_id: turn.turn_id } });
    }
  } catch (error) {
    if (error.type !== "/errors/task-not-found") log("error", `cancel failed: ${error.message}`);
  }
}

try {
  await api("POST", "/sessions", { body: { name: SESSION } }).catch((error) => {
    if (error.type !== "/errors/session-name-taken") throw error;
  });
  for (const message of MESSAGES) await chat(message);
} catch (error) {
  log("error", error.message);
  process.exitCode = 1;
  await cancelOpenTurn();
}
