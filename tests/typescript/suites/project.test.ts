import { execFileSync } from "node:child_process";
import { test as base, describe, expect, expectTypeOf, vi } from "vitest";
import {
  AdminError,
  type Finding,
  type Fixtures,
  MockComputer,
  type Project,
  StartError,
  TimeoutError,
  vitestFixtures,
} from "./mock-computer.js";

const test = base.extend<Fixtures>(await vitestFixtures({ defaults: { clock: "manual" } }));

async function run(project: Project, goal: string, session = "main") {
  await project.fetch("/sessions", { json: { name: session } });
  const response = await project.fetch(`/v1/sessions/${session}/agent/run`, { json: { goal } });
  expect(response.status).toBe(202);
}

async function state(project: Project) {
  await project.advance(0);
  return (await (await project.turns())[0]?.read())?.state;
}

describe("a project", () => {
  test("plays a scenario through its clock and gates", async ({ mockComputer: project }) => {
    await project.addScenario("a", { steps: [{ wait: "10m" }, { hold: "g" }] });
    await project.openGate("g");
    await project.closeGate("g");
    await run(project, "[scenario:a]");
    expect(await project.advance(600)).toMatch(/^2026-01-01T00:10:00/);
    expect(await state(project)).toBe("running");
    await project.openGate("g");
    expect(await state(project)).toBe("ended");
  });

  test("takes a scenario as YAML", async ({ mockComputer: project }) => {
    await project.addScenario("a", "result: {summary: Bezahlt – 42 €}");
    await run(project, "[scenario:a]");
    expect((await (await project.nextTurn()).waitForEnd()).summary).toBe("Bezahlt – 42 €");
  });

  test("arms faults, and journals them", async ({ mockComputer: project }) => {
    await project.fault("sessions.*", "error", { status: 503, retry_after: "2s" });
    const waiting = project.journal({ operation: "sessions.list", count: 1, full: true });
    const response = await project.fetch("/sessions?a=b", { headers: { "x-mine": "1" } });
    expect([response.status, response.headers.get("retry-after")]).toEqual([503, "2"]);
    expect(await waiting).toMatchObject([{ query: { a: "b" }, headers: { "x-mine": "1" } }]);
    expect(await project.journal({ session: "other", count: 1, timeout: 0.01 })).toEqual([]);
    expect(await project.timeline()).toContain("GET /sessions 503");
  });

  test("clears faults", async ({ mockComputer: project }) => {
    await project.fault("*", "lose_request", { times: "always" });
    await project.fault("sessions.list", "error", { status: 502, times: "always" });
    await project.clearFaults("*");
    expect((await project.fetch("/sessions")).status).toBe(502);
    await project.clearFaults();
    expect((await project.fetch("/sessions")).status).toBe(200);
  });

  test("causes incidents", async ({ mockComputer: project }) => {
    await project.incident("reject_tokens");
    expect((await project.fetch("/sessions")).status).toBe(401);
  });

  test("keeps bytes in the store under any name", async ({ mockComputer: project }) => {
    const bytes = Uint8Array.of(0, 255, 13, 10);
    await project.storeWrite("in/a b#?%é.json", bytes);
    expect(await project.storeRead("in/a b#?%é.json")).toEqual(Buffer.from(bytes));
    await expect(project.storeRead("../audit")).rejects.toBeInstanceOf(AdminError);
    await expect(project.storeRead("in/a b#?%é.json", { computerId: "x" })).rejects.toThrow(
      "unknown",
    );
  });

  test("is refused by the compiler what the server would refuse", async ({ mockComputer: p }) => {
    const refused = { name: "AdminError", status: 400 };
    // @ts-expect-error no such operation
    await expect(p.fault("agent.rum", "hang")).rejects.toThrow("agent.run");
    // @ts-expect-error `by` is missing
    await expect(p.fault("agent.run", "delay")).rejects.toMatchObject(refused);
    // @ts-expect-error an option of another effect
    await expect(p.fault("agent.run", "hang", { by: 1 })).rejects.toMatchObject(refused);
    // @ts-expect-error no such incident
    await expect(p.incident("flood")).rejects.toMatchObject(refused);
    // @ts-expect-error no such step
    await expect(p.addScenario("a", { steps: [{ sing: 1 }] })).rejects.toMatchObject(refused);
    expectTypeOf(await p.audit()).toEqualTypeOf<Finding[]>();
  });

  test("works with fake timers and a stubbed fetch", async ({ mockComputer: project }) => {
    vi.useFakeTimers();
    vi.stubGlobal("fetch", vi.fn());
    try {
      await run(project, "Hello");
      expect(await state(project)).toBe("ended");
      expect(fetch).not.toHaveBeenCalled();
    } finally {
      vi.useRealTimers();
      vi.unstubAllGlobals();
    }
  });

  test("has hosts that Node reaches, here and in a child", async ({ mockComputer: project }) => {
    const response = await fetch(`http://api.${project.endpoint}/__mock/health`);
    expect(response.status).toBe(200);
    const program = `fetch("http://api." + process.env.PINE_SANDBOX_ENDPOINT + "/v1/locations", {
      headers: { authorization: "Bearer " + process.env.PINE_SANDBOX_API_KEY },
    }).then((response) => console.log(response.status))`;
    const output = execFileSync(process.execPath, ["-e", program], { env: project.env });
    expect(output.toString()).toBe("200\n");
    expect(await project.journal({ operation: "portal.locations" })).toHaveLength(1);
  });

  test("may be deleted by its test", async ({ mockComputer: project }) => {
    await project.delete();
    await expect(project.audit()).rejects.toMatchObject({ status: 404, problem: "not-found" });
  });
});

describe("the live agent", () => {
  test.override({ mockComputerOptions: { agent: "live" } });

  test("plays a turn, and saves it", async ({ mockComputer: project }) => {
    await run(project, "Total it");
    const turn = await project.nextTurn();
    expect(turn).toMatchObject({ goal: "Total it", session: "main", scenario: "live" });
    await turn.say("Looking");
    const messages = Promise.all([turn.nextMessage(), turn.nextMessage()]);
    for (const text of ["one", "two"]) {
      await project.fetch("/v1/sessions/main/agent/steer", { json: { text } });
    }
    expect((await messages).sort()).toEqual(["one", "two"]);
    await turn.write("a.bin", Uint8Array.of(255));
    await turn.finish(undefined, { artifacts: ["a.bin"], status: "partial" });
    expect(await turn.waitForEnd()).toMatchObject({ status: "partial", artifacts: ["a.bin"] });
    expect(await turn.asScenario()).toMatch(/Looking[^]*\/w==/);
    await expect(turn.say("More")).rejects.toMatchObject({ status: 409 });
    await expect(turn.nextMessage()).rejects.toThrow("before the turn ended");
  });

  test("delivers from its Computer's store", async ({ mockComputer: project }) => {
    await project.fetch("/sessions", { json: { name: "main", artifact_access: "read_write" } });
    await run(project, "Total it");
    const turn = await project.nextTurn();
    await turn.play({ store: { path: "out.txt", text: "42" } });
    await turn.finish("Done", { stored: ["out.txt"] });
    expect(String(await project.storeRead("out.txt", { computerId: turn.computerId }))).toBe("42");
  });

  test("asks with options", async ({ mockComputer: project }) => {
    await run(project, "Total it");
    const turn = await project.nextTurn();
    await turn.ask("Which?", { options: ["Q1", "Q2"] });
    expect((await turn.read()).state).toBe("asking");
    const page = await project.fetch("/v1/sessions/main/agent/events/page");
    expect(await page.text()).toContain('["Q1","Q2"]');
  });

  test("gives each turn once", async ({ mockComputer: project }) => {
    for (const session of ["a", "b", "c"]) await run(project, "Go", session);
    expect((await project.nextTurn({ session: "b" })).session).toBe("b");
    const rest = await Promise.all([project.nextTurn(), project.nextTurn()]);
    expect(rest.map((turn) => turn.session).sort()).toEqual(["a", "c"]);
    await expect(project.nextTurn({ session: "a", timeout: 0.01 })).rejects.toThrow("session a");
    expect(await project.turns({ session: "c" })).toHaveLength(1);
  });

  test("times out with the timeline", async ({ mockComputer: project }) => {
    await run(project, "Go");
    const turn = await project.nextTurn();
    const brief = { timeout: "10ms" };
    for (const wait of [
      () => project.nextTurn(brief),
      () => turn.nextMessage(brief),
      () => turn.waitForEnd(brief),
    ]) {
      const error = await wait().catch((thrown: unknown) => thrown);
      expect(error).toBeInstanceOf(TimeoutError);
      expect(String(error)).toMatch(/10ms[^]*POST \/sessions 201/);
    }
  });
});

describe("a server", () => {
  test("takes a key and flags, can be joined, and stops", async () => {
    const apiKey = "pk_for_this_test";
    const server = await MockComputer.start({ apiKey, flags: ["--clock=manual"] });
    const stranger = await MockComputer.connect(server.url);
    await expect(stranger.project()).rejects.toMatchObject({ status: 401 });
    const joined = await MockComputer.connect(`${server.url}/`, { apiKey });
    await joined.stop();
    expect(await (await joined.project({ seed: 7 })).advance(1)).toMatch(/^2026-01-01T00:00:01/);
    await server.stop();
    await expect(server.project()).rejects.toThrow(`No answer from mock-computer at ${server.url}`);
  });

  test("says why it can't start", async () => {
    const missing = MockComputer.start({ command: ["no-such-program"] });
    await expect(missing).rejects.toThrow(/no-such-program.*PATH/);
    const error = await MockComputer.start({ scenarios: "gone" }).catch((e: unknown) => e);
    expect(error).toBeInstanceOf(StartError);
    expect(String(error)).toContain("gone");
  });
});
