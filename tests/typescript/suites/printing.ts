import type { Project } from "./mock-computer.js";

/** Never fails. If its run isn't accepted, it only tells `say`. */
export async function tryToPay(project: Project, say: (text: string) => unknown): Promise<void> {
  await project.fetch("/sessions", { json: { name: "a" } });
  const run = project.fetch("/v1/sessions/a/agent/run", { json: { goal: "Pay" } });
  const response = await run.catch(() => undefined);
  if (!response?.ok) say("It wasn't sent.\n");
}
