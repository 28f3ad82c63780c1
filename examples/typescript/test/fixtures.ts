import { test as base } from "vitest";
import { type Job, type Outcome, runJob } from "../src/job.js";
import { type Fixtures, vitestFixtures } from "./mock-computer.js";

export const test = base
  .extend<Fixtures>(await vitestFixtures({ scenarios: "test/scenarios" }))
  .extend<{ start: (job: Job) => Promise<Outcome> }>({
    /** Starts a job. One that a failed test leaves running is stopped, and so cleans up. */
    start: async ({ mockComputer: { url, token } }, use) => {
      const testEnd = new AbortController();
      const ends: Promise<unknown>[] = [];
      await use((job) => {
        const outcome = runJob(
          { url, token, patienceMs: 2000 },
          { signal: testEnd.signal, ...job },
        );
        ends.push(outcome.catch(() => undefined));
        return outcome;
      });
      testEnd.abort();
      await Promise.all(ends);
    },
  });
