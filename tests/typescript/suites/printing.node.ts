// Ways in which a test prints "said".

import { test } from "node:test";
import { nodeTestFixture } from "./mock-computer.js";

const withProject = nodeTestFixture();

void test(
  "logs",
  withProject(async (project) => {
    await project.audit(); // meanwhile, the test runner writes its own messages
    console.log("said");
  }),
);

void test(
  "silences the log",
  withProject((_, t) => {
    t.mock.method(console, "log", () => undefined);
    console.log("said");
  }),
);

void test(
  "only warns",
  withProject(() => {
    console.warn("said");
  }),
);
