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
        let outcome = outcomeOf(errors);
        if (task.fails) outcome = outcome === "passed" ? "failed" : "passed";
        const skipped = task.result?.state === "skip";
        const explanation = await projectUse.end(skipped ? undefined : outcome);
        if (errors[0]) explain(errors[0], explanation);
      });
      await use(projectUse.project);
    },
  };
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
      let isOver = false;
      // Hooks run in the order in which they were added, and this one must follow the test's own.
      const endAfterCleanup = (thrown: unknown[]) => {
        if (isOver) return;
        isOver = true;
        t.after(async () => {
          const explanation = await projectUse.end(outcomeOf(thrown));
          const [error] = thrown;
          // Node 20 reports a DOMException without its text.
          if (error instanceof Error && !(error instanceof DOMException))
            explain(error, explanation);
          else if (thrown.length > 0) t.diagnostic(explained(String(error), explanation));
        });
      };
      t.signal.addEventListener("abort", () => {
        endAfterCleanup(["The test was cut short."]);
      });
      try {
        await body(projectUse.project, t);
        endAfterCleanup([]);
      } catch (error) {
        endAfterCleanup([error]);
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
  const server = await MockComputer.start(options);
  process.env["MOCK_COMPUTER_URL"] = server.url;
  if (options.apiKey) process.env["MOCK_COMPUTER_API_KEY"] = options.apiKey;
  return () => {
    delete process.env["MOCK_COMPUTER_URL"];
    return server.stop();
  };
}
