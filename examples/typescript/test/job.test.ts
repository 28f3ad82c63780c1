import { describe, expect } from "vitest";
import { test } from "./fixtures.js";

test("a job gives its summary and its files", async ({ start }) => {
  const { summary, files } = await start({ goal: "Pay the invoice" });

  expect(summary).toBe("Paid the invoice.");
  expect(files["receipt.txt"]?.toString()).toBe("Paid 42 €");
});

test("a lost response doesn't pay twice", async ({ mockComputer, start }) => {
  await mockComputer.fault("agent.run", "lose_response");

  await start({ goal: "Pay the invoice" });

  expect(await mockComputer.turns()).toHaveLength(1);
});

test("progress shows once when the stream drops", async ({ mockComputer, start }) => {
  await mockComputer.fault("agent.events", "drop_stream", { after_events: 3, mid_event: true });
  const shown: string[] = [];

  await start({ goal: "Pay the invoice", onProgress: (text) => shown.push(text) });

  expect(shown).toEqual(["Opening the invoice.", "Paying 42 €."]);
});

describe("with the test as the agent", () => {
  test.override({ mockComputerOptions: { agent: "live" } });

  test("a question gets its answer", async ({ mockComputer, start }) => {
    const job = start({ goal: "Total the ledger", answer: () => "Q3" });

    const turn = await mockComputer.nextTurn();
    expect(turn.goal).toContain("ledger");
    await turn.ask("Which quarter?");
    expect(await turn.nextMessage()).toBe("Q3");
    await turn.write("report.csv", "Q3,42\n");
    await turn.finish("Done", { artifacts: ["report.csv"] });

    expect((await job).files["report.csv"]?.toString()).toBe("Q3,42\n");
  });

  test("a failed turn is reported", async ({ mockComputer, start }) => {
    const job = start({ goal: "Total the ledger" });

    const turn = await mockComputer.nextTurn();
    await turn.finish("The ledger is locked.", { status: "failed" });

    await expect(job).rejects.toThrow("The ledger is locked.");
  });
});
