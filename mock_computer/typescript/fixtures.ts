export interface Fixtures {
  /** A new project for this test. */
  mockComputer: Project;
  /** Override this fixture to give some tests' projects other options. */
  mockComputerOptions: TestOptions;
}

interface VitestSuite {
  name: string;
  suite?: VitestSuite | undefined;
}

interface VitestContext {
  mockComputerOptions: TestOptions;
  onTestFinished: (hook: () => Promise<void>) => void;
  task: VitestSuite & {
    file: { filepath: string };
    fails?: boolean | undefined;
    result?: { state: string; errors?: { message: string }[] | undefined } | undefined;
  };
}

/**
 * For vitest. It resolves once the server is up, which so takes none of the first test's time.
 *
 *     const test = base.extend<Fixtures>(await vitestFixtures());
 *     test("my app", async ({ mockComputer }) => { ... });
 */
export async function vitestFixtures(options: FixtureOptions = {}) {
  const server = new SuiteServer(options);
  await server.admin();
  return {
    mockComputerOptions: {},
    // Each test file has a process of its own, so its end is the last chance to print.
    mockComputerWarnings: [
      // eslint-disable-next-line no-empty-pattern -- vitest needs this form
      async ({}, use: (value: undefined) => Promise<void>) => {
        await use(undefined);
        printWarnings();
      },
      { scope: "file", auto: true },
    ],
    // vitest reads this parameter's source to learn what the fixture needs.
    mockComputer: async (
      { task, onTestFinished, mockComputerOptions }: VitestContext,
      use: (project: Project) => Promise<void>,
    ) => {
      const names = [task.name];
      for (let suite = task.suite; suite; suite = suite.suite) names.unshift(suite.name);
      const projectUse = await server.begin(task.file.filepath, names, mockComputerOptions);
      const ofEarlierTries = task.result?.errors?.length ?? 0;
      // This comes after the test's own cleanup, which a failing teardown would cut short.
      onTestFinished(async () => {
        const errors = task.result?.errors?.slice(ofEarlierTries) ?? [];
        let ending = endingOf(errors);
        if (task.fails) ending = { outcome: errors.length > 0 ? "passed" : "failed" };
        if (task.result?.state === "skip") ending = { outcome: "skipped" };
        const explanation = await projectUse.end(ending);
        if (errors[0]) explain(errors[0], explanation);
      });
      await use(projectUse.project);
    },
  };
}

/** Follows a test of node:test, which settles its result only after the last hook. */
class NodeTest {
  readonly #t: TestContext;
  readonly #use: ProjectUse;
  #thrown: unknown[] | undefined;
  #ending: Promise<Explanation> | undefined;
  #isSkipped = false;

  constructor(t: TestContext, use: ProjectUse) {
    this.#t = t;
    this.#use = use;
    const skip = t.skip.bind(t);
    t.skip = (message) => {
      this.#isSkipped = true;
      skip(message);
    };
    // The signal fires on a timeout, and also when the test is over.
    t.signal.addEventListener("abort", () => {
      this.endAfterCleanup(["The test was cut short."]);
      realSetImmediate(() => void this.#correctReport().catch(() => undefined));
    });
  }

  /** Hooks run in the order in which they were added, and this one must follow the test's own. */
  endAfterCleanup(thrown: unknown[]): void {
    if (this.#thrown) return;
    this.#thrown = thrown;
    this.#t.after(async () => {
      const explanation = await this.#end().catch((error: unknown) => {
        // `explore` reads the audit itself, and this failure would hide one of a subtest.
        if (IS_EXPLORED && error instanceof AuditError) return {};
        throw error;
      });
      const [error] = thrown;
      // Node 20 reports a DOMException without its text.
      if (error instanceof Error && !(error instanceof DOMException)) explain(error, explanation);
      else if (thrown.length > 0) this.#t.diagnostic(explained(String(error), explanation));
    });
  }

  #end(): Promise<Explanation> {
    const ending = endingOf(this.#thrown?.length ? this.#thrown : this.#runnersErrors());
    return (this.#ending ??= this.#use.end(this.#isSkipped ? { outcome: "skipped" } : ending));
  }

  /** A subtest or a hook can fail a test that threw nothing. A failed hook also skips ours. */
  async #correctReport(): Promise<void> {
    await this.#end().catch(() => undefined);
    const errors = this.#runnersErrors();
    if (!this.#thrown?.length && errors.length > 0) await this.#use.report(endingOf(errors));
  }

  #runnersErrors(): unknown[] {
    const { error } = this.#t as { error?: { failureType?: string; cause?: unknown } | null };
    if (!error || error.cause instanceof AuditError) return [];
    return [error.failureType === "subtestsFailed" ? error : (error.cause ?? error)];
  }
}

type TestBody = (mockComputer: Project, t: TestContext) => unknown;

/**
 * For node:test.
 *
 *     const withProject = nodeTestFixture();
 *     test("my app", withProject({ clock: "manual" }, async (mockComputer, t) => { ... }));
 */
export function nodeTestFixture(options: FixtureOptions = {}) {
  const server = new SuiteServer(options);
  if (!process.listeners("exit").includes(printWarnings)) process.on("exit", printWarnings);
  return (...given: [TestBody] | [TestOptions, TestBody]) =>
    async (t: TestContext): Promise<void> => {
      const [own, body] = given.length === 1 ? [{}, given[0]] : given;
      // Not every Node 20 has these.
      const { filePath, fullName } = t as { filePath?: string; fullName?: string };
      const projectUse = await server.begin(
        filePath ?? process.argv[1] ?? "",
        [fullName ?? t.name],
        own,
      );
      const test = new NodeTest(t, projectUse);
      try {
        await body(projectUse.project, t);
        test.endAfterCleanup([]);
      } catch (error) {
        test.endAfterCleanup([error]);
        throw error;
      }
    };
}

/**
 * For a global setup: one server for all test files, where each would start its own.
 * Gives the teardown. Under `run` or `explore`, it starts none.
 *
 *     export default () => shareServer();
 */
export async function shareServer(options: ServerOptions = {}): Promise<() => Promise<void>> {
  if (process.env["MOCK_COMPUTER_URL"]) {
    await new SuiteServer(options).admin();
    return () => Promise.resolve();
  }
  const server = serverForTests(options);
  const { url, apiKey } = await server.listening;
  process.env["MOCK_COMPUTER_URL"] = url;
  if (apiKey) process.env["MOCK_COMPUTER_API_KEY"] = apiKey;
  return () => {
    delete process.env["MOCK_COMPUTER_URL"];
    return server.stop();
  };
}
