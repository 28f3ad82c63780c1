// Each way in which a test can end. Many fail on purpose.

import { test as base, describe, expect } from "vitest";
import { armInVain, createSession, deleteAfterMistake, forever, resendBlindly } from "./endings.js";
import { type Fixtures, vitestFixtures } from "./mock-computer.js";

const test = base.extend<Fixtures>(await vitestFixtures());

test("passes", async ({ mockComputer }) => {
  await createSession(mockComputer);
});

test("asserts", async ({ mockComputer }) => {
  await createSession(mockComputer);
  expect("$& one").toBe("two");
});

test("throws", async ({ mockComputer }) => {
  await createSession(mockComputer);
  throw new DOMException("Broken", "AbortError");
});

test("times out", { timeout: 5000 }, async ({ mockComputer }) => {
  await createSession(mockComputer);
  await forever();
});

test("waits in vain", async ({ mockComputer }) => {
  await createSession(mockComputer);
  await mockComputer.nextTurn({ timeout: 0.01 });
});

test("resends blindly", async ({ mockComputer }) => {
  await resendBlindly(mockComputer);
});

test("resends in its cleanup", ({ mockComputer, onTestFinished }) => {
  onTestFinished(() => resendBlindly(mockComputer));
});

test("deletes its project", ({ mockComputer }) => deleteAfterMistake(mockComputer));

test("arms a fault in vain", ({ mockComputer }) => armInVain(mockComputer));

test("skips", async ({ mockComputer, skip }) => {
  await resendBlindly(mockComputer);
  skip();
});

describe("unaudited", () => {
  test.override({ mockComputerOptions: { audit: false } });

  test("is spared", async ({ mockComputer }) => {
    await resendBlindly(mockComputer);
  });
});

test("is warned", ({ mockComputer }) => armInVain(mockComputer, "always"));

test("misses a snapshot", async ({ mockComputer }) => {
  await createSession(mockComputer);
  expect(1).toMatchInlineSnapshot(`2`);
});

test("asserts softly", async ({ mockComputer }) => {
  await createSession(mockComputer);
  expect.soft(1).toBe(2);
});

test.fails("fails as expected", async ({ mockComputer }) => {
  await createSession(mockComputer);
  expect(1).toBe(2);
});

test("passes when retried", { retry: 1 }, async ({ mockComputer, task }) => {
  await createSession(mockComputer);
  expect(task.result?.retryCount).toBe(1);
});
