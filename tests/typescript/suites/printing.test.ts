// For `explore`, which must accuse only the test that says nothing.

import { test as base, beforeEach, describe, expect, vi } from "vitest";
import { type Fixtures, vitestFixtures } from "./mock-computer.js";
import { tryToPay } from "./printing.js";

const test = base.extend<Fixtures>(await vitestFixtures());
const log = (text: string) => {
  console.log(text);
};

test("logs", ({ mockComputer }) => tryToPay(mockComputer, log));

test("writes", ({ mockComputer }) => tryToPay(mockComputer, (text) => process.stdout.write(text)));

test("silences the log", async ({ mockComputer }) => {
  const spy = vi.spyOn(console, "log").mockReturnValue();
  await tryToPay(mockComputer, log);
  spy.mockRestore();
});

describe("with an earlier spy", () => {
  beforeEach(() => {
    const spy = vi.spyOn(console, "log").mockReturnValue();
    return () => {
      spy.mockRestore();
    };
  });

  test("asks it", async ({ mockComputer }) => {
    log("Paying");
    await tryToPay(mockComputer, log);
    expect(console.log).toHaveBeenCalledWith("Paying");
  });
});

test.concurrent.for([1, 2])("overlaps %i", (_, { mockComputer }) => tryToPay(mockComputer, log));

test("says nothing", ({ mockComputer }) => tryToPay(mockComputer, String));
