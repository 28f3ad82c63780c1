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

export async function deleteAfterMistake(project: Project) {
  await resendBlindly(project);
  await project.delete();
}

export async function armInVain(project: Project, times: number | "always" = 1) {
  await createSession(project);
  await project.fault("exec", "hang", { times });
}
