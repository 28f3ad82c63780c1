// For `explore`, which must accuse only the test that says nothing.

import { test } from "node:test";
import { nodeTestFixture } from "./mock-computer.js";
import { tryToPay } from "./printing.js";

const withProject = nodeTestFixture();
const log = (text: string) => {
  console.log(text);
};

void test(
  "logs",
  withProject((project) => tryToPay(project, log)),
);

void test(
  "silences the log",
  withProject((project, t) => {
    t.mock.method(console, "log", () => undefined);
    return tryToPay(project, log);
  }),
);

void test(
  "says nothing",
  withProject((project) => tryToPay(project, String)),
);
