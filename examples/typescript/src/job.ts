// One goal for the agent on `/v2`, from a new session to its files.

import { randomUUID } from "node:crypto";
import { type Computer, follow, Refused, send } from "./computer.js";

export interface Job {
  goal: string;
  answer?: (question: string) => string | Promise<string>;
  onProgress?: (text: string) => void;
  signal?: AbortSignal;
}

export interface Outcome {
  summary: string;
  files: Record<string, Buffer>;
}

interface Result {
  terminal_reason: string;
  summary: string;
}

type Event = { event_id: number; turn_id: string } & (
  | { type: "progress"; payload: { text: string } }
  | { type: "result"; payload: Result }
  | { type: "any other" }
);

/** The agent didn't get to the end. What it delivered all the same is in `files`. */
export class TurnFailed extends Error {
  readonly files: Outcome["files"];

  constructor({ terminal_reason, summary }: Result, files: Outcome["files"]) {
    super(`The turn ended as ${terminal_reason}: ${summary}`);
    this.files = files;
  }
}

export async function runJob(computer: Computer, job: Job): Promise<Outcome> {
  const name = `job-${randomUUID()}`;
  try {
    // Nobody else has this name, so if it is taken, an earlier try of ours got through.
    await send(computer, "/sessions", { method: "POST", json: { name } }).catch(
      unless("session-name-taken"),
    );
    const result = await work(computer, `/v2/sessions/${name}/agent`, job);
    const files = await collect(computer, `/v1/sessions/${name}/artifacts`);
    if (result.terminal_reason !== "completed") throw new TurnFailed(result, files);
    return { summary: result.summary, files };
  } finally {
    // This also ends a turn that is still running, so it goes on after an abort.
    await send(computer, `/sessions/${name}`, { method: "DELETE" }).catch(
      unless("session-not-found"),
    );
  }
}

async function work(computer: Computer, agent: string, job: Job): Promise<Result> {
  const { goal, signal } = job;
  // Under one key, a resent run finds the turn that it has started, if it has.
  const headers = { "idempotency-key": randomUUID() };
  await send(computer, `${agent}/run`, { method: "POST", json: { goal }, headers, signal });
  for await (const event of follow<Event>(computer, `${agent}/events`, signal)) {
    if (event.type === "progress") job.onProgress?.(event.payload.text);
    if (event.type !== "result") continue;
    if (event.payload.terminal_reason !== "needs_input" || !job.answer) return event.payload;
    // The same answer to the same turn is safe to repeat.
    const json = { turn_id: event.turn_id, answer: await job.answer(event.payload.summary) };
    await send(computer, `${agent}/answer`, { method: "POST", json, signal });
  }
  throw new Error("The events ended without a result.");
}

async function collect(computer: Computer, path: string): Promise<Outcome["files"]> {
  const { artifacts } = JSON.parse((await send(computer, path)).toString()) as {
    artifacts: { id: string; filename: string }[];
  };
  const files: Outcome["files"] = {};
  for (const { id, filename } of artifacts) files[filename] = await send(computer, `${path}/${id}`);
  return files;
}

function unless(slug: string) {
  return (error: unknown) => {
    if (!(error instanceof Refused && error.slug === slug)) throw error;
  };
}
