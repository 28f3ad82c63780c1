// Ways in which a test prints "said".

import { execFile, execFileSync } from "node:child_process";
import { writeSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { promisify } from "node:util";
import { test as base, beforeEach, describe, expect, vi } from "vitest";
import { type Fixtures, vitestFixtures } from "./mock-computer.js";

const test = base.extend<Fixtures>(await vitestFixtures());
const log = () => {
  console.log("said");
};

function printing(name: string, print: () => unknown) {
  test(name, async ({ mockComputer }) => {
    await print();
    await mockComputer.audit();
  });
}

printing("logs", log);
printing("writes", () => process.stdout.write("said\n"));
printing("writes bytes", () => process.stdout.write(Buffer.from("said\n")));
printing("writes to the descriptor", () => writeSync(1, "said\n"));
printing("has a child", () => promisify(execFile)("echo", ["said"]));
printing("waits for a child", () => execFileSync("echo", ["said"]));
printing("inherits", () => execFileSync("echo", ["said"], { stdio: "inherit" }));

printing("silences the log", async () => {
  const spy = vi.spyOn(console, "log").mockReturnValue();
  await setTimeout(5);
  log();
  spy.mockRestore();
});

printing("watches the log", async () => {
  const spy = vi.spyOn(console, "log");
  log();
  await setTimeout(5);
  expect(console.log).toHaveBeenCalledOnce();
  spy.mockRestore();
});

printing("replaces", async () => {
  const original = console.log;
  console.log = () => undefined;
  await setTimeout(5);
  console.log = original;
});

describe("with an earlier spy", () => {
  beforeEach(() => {
    const spy = vi.spyOn(console, "log").mockReturnValue();
    return () => {
      spy.mockRestore();
    };
  });

  printing("asks it", () => {
    log();
    expect(console.log).toHaveBeenCalledWith("said");
  });
});

let arrived = 0;
test.concurrent.for([1, 2])("overlaps %i", async (_, { mockComputer }) => {
  arrived++;
  while (arrived < 2) await mockComputer.audit();
});

printing("only warns", () => {
  console.warn("said");
});
