// Lets the contract suite test computer.ts on `/v2`. Copy it, and call your own SDK instead.
//
//     npm run conform

import { randomUUID } from "node:crypto";
import { createInterface } from "node:readline";
import { type Computer, exec, Failed, follow, Refused, send, sendOnce } from "./computer.js";

interface Event {
  event_id: number;
  type: string;
  turn_id: string;
}

const computer: Computer = {
  url: process.env["MOCK_COMPUTER_URL"] ?? "",
  token: process.env["MOCK_COMPUTER_TOKEN"] ?? "",
  patienceMs: 45_000,
};
let name = "";
let delivered: Event[] = [];

const agent = (action: string) => `/v2/sessions/${name}/agent/${action}`;
const files = (path: string) => `/v1/sessions/${name}/files?path=${encodeURIComponent(path)}`;
const artifacts = () => `/v1/sessions/${name}/artifacts`;
const read = async (path: string) =>
  JSON.parse((await send(computer, path)).toString()) as Record<string, unknown>;
const download = async (path: string) => ({
  base64: (await send(computer, path)).toString("base64"),
});

async function post(path: string, json: unknown, headers = {}) {
  await send(computer, path, { method: "POST", json, headers });
}

/** One function for each call that the client supports. */
const calls: Record<string, (given: never) => unknown> = {
  hello: () => ({ name: "examples/typescript", generation: "v2" }),
  open({ session }: { session: string }) {
    name = session;
    return post("/sessions", { name });
  },
  run: (json: object) => post(agent("run"), json, { "idempotency-key": randomUUID() }),
  async events({ until, after }: { until: string[]; after?: number }) {
    for await (const event of follow<Event>(computer, agent("events"), undefined, after)) {
      delivered.push(event);
      if (until.includes(event.type)) break;
    }
    return delivered;
  },
  answer: ({ text, question }: { text: string; question: Event }) =>
    post(agent("answer"), { turn_id: question.turn_id, answer: text }),
  async steer(json: object) {
    await sendOnce(computer, agent("steer"), { method: "POST", json });
  },
  cancel: (json: object) => post(agent("cancel"), json),
  reset: () => post(agent("reset"), {}),
  async result({ turn_id }: { turn_id: string }) {
    for (;;) {
      const { result } = await read(agent(`turns/${turn_id}?wait_seconds=25`));
      if (result) return result;
    }
  },
  async exec(json: { command: string }) {
    const { stdout, exitCode } = await exec(computer, name, json);
    return { stdout, exit_code: exitCode };
  },
  async write_file(file: { name: string; base64: string }) {
    const bytes = Buffer.from(file.base64, "base64");
    await send(computer, files(file.name), { method: "PUT", bytes });
  },
  read_file: ({ path }: { path: string }) => download(files(path)),
  list_artifacts: async ({ turn_id }: { turn_id?: string }) =>
    (await read(artifacts() + (turn_id ? `?turn_id=${turn_id}` : "")))["artifacts"],
  read_artifact: ({ id }: { id: string }) => download(`${artifacts()}/${id}`),
  async close() {
    await send(computer, `/sessions/${name}`, { method: "DELETE" });
  },
};

function describe(error: unknown) {
  const message = String(error);
  if (!(error instanceof Refused)) {
    return { kind: error instanceof Failed ? "connection" : "other", message };
  }
  const { status, slug, requestId } = error;
  return { kind: "api", message, status, problem_type: slug, request_id: requestId };
}

async function answer({ call, ...given }: { call: string }) {
  const perform = calls[call];
  if (!perform) return { unsupported: true };
  delivered = [];
  try {
    return { value: (await perform(given as never)) ?? null };
  } catch (error) {
    // If `events` fails midway, the answer also has the events up to then.
    return { value: call === "events" ? delivered : null, error: describe(error) };
  }
}

for await (const line of createInterface({ input: process.stdin })) {
  console.log(JSON.stringify(await answer(JSON.parse(line) as { call: string })));
}
