// What the two suites of endings share.

import type { Project } from "./mock-computer.js";

export async function createSession(project: Project) {
  await project.fetch("/sessions", { json: { name: "main" } });
}

export async function resendBlindly(project: Project) {
  await createSession(project);
  await project.fault("agent.run", "lose_response");
  const run = () => project.fetch("/v1/sessions/main/agent/run", { json: { goal: "Pay" } });
  await run().catch(run);
}

export const forever = () => new Promise<never>(() => undefined);
