// Each way in which a test can end. Many fail on purpose.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { armInVain, createSession, deleteAfterMistake, forever, resendBlindly } from "./endings.js";
import { nodeTestFixture } from "./mock-computer.js";

const withProject = nodeTestFixture();

void test("passes", withProject(createSession));

void test(
  "asserts",
  withProject(async (project) => {
    await createSession(project);
    assert.equal("$& one", "two");
  }),
);

void test(
  "throws",
  withProject(async (project) => {
    await createSession(project);
    throw new DOMException("Broken", "AbortError");
  }),
);

void test(
  "times out",
  { timeout: 5000 },
  withProject(async (project) => {
    await createSession(project);
    await project.nextTurn({ timeout: "1m" }).catch(forever);
  }),
);

void test(
  "waits in vain",
  withProject(async (project) => {
    await createSession(project);
    await project.nextTurn({ timeout: 0.01 });
  }),
);

void test("resends blindly", withProject(resendBlindly));

void test(
  "resends in its cleanup",
  withProject((project, t) => {
    t.after(() => resendBlindly(project));
  }),
);

void test("deletes its project", withProject(deleteAfterMistake));

void test(
  "arms a fault in vain",
  withProject((project) => armInVain(project)),
);

void test(
  "skips",
  withProject((_, t) => {
    t.skip();
  }),
);

void describe("unaudited", () => {
  void test("is spared", withProject({ audit: false }, resendBlindly));
});

void test(
  "is warned",
  withProject((project) => armInVain(project, "always")),
);

void test(
  "has a failed subtest",
  withProject((_, t) => t.test("inner", () => assert.fail())),
);

void test(
  "has a failed hook",
  withProject((_, t) => {
    t.after(() => JSON.parse("{") as undefined);
  }),
);
