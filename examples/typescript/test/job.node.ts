import assert from "node:assert/strict";
import { test } from "node:test";
import { runJob } from "../src/job.js";
import { nodeTestFixture } from "./mock-computer.js";

const withProject = nodeTestFixture({ scenarios: "test/scenarios" });

void test(
  "a lost response doesn't pay twice",
  withProject(async (mockComputer) => {
    const { url, token } = mockComputer;
    await mockComputer.fault("agent.run", "lose_response");

    await runJob({ url, token, patienceMs: 2000 }, { goal: "Pay the invoice" });

    assert.equal((await mockComputer.turns()).length, 1);
  }),
);
