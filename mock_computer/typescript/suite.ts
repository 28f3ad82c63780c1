export type TestOptions = Omit<ProjectOptions, "name"> & {
  /** Whether an audit error fails the test. Default: true. */
  audit?: boolean;
};

export interface FixtureOptions extends ServerOptions {
  /** For every test's project. A test's own options win. */
  defaults?: TestOptions;
}

/** The audit found a mistake that would cost you in production. */
export class AuditError extends CallersError {
  override readonly name = "AuditError";
}

/** How a test ended, apart from the audit. */
type Ending = Pick<TestReport, "outcome" | "error">;

const LONGEST_NAME = 1000;
const LONGEST_ERROR = 1000;
const TESTS_NAMED = 5;
const IS_EXPLORED = "MOCK_COMPUTER_EXPLORING" in process.env;
// `run` and `explore` replace real keys, and list the warnings, by themselves.
const IS_HOSTED = "MOCK_COMPUTER_SCRATCH" in process.env;

/** For each rule, its first finding that failed no test, and the tests that got one. */
const warnings = new Map<string, { text: string; tests: Set<string> }>();

function printWarnings(): void {
  const lines = [...warnings.values()].flatMap(({ text, tests }) => [
    text,
    ...[...tests].slice(0, TESTS_NAMED).map((name) => `  In ${name}`),
    ...(tests.size > TESTS_NAMED ? [`  In ${String(tests.size - TESTS_NAMED)} more`] : []),
  ]);
  warnings.clear();
  if (lines.length > 0) process.stderr.write(`mock-computer warnings:\n${lines.join("\n")}\n`);
}

/** One test's use of a project. */
class ProjectUse {
  readonly project: Project;
  readonly #name: string;
  readonly #admin: Admin;
  readonly #audited: boolean;
  readonly #server: ServerProcess | undefined;
  readonly #printed = IS_EXPLORED ? new Printed() : undefined;
  readonly #restoreKeys: (() => void) | undefined;
  #output = {};

  constructor(project: Project, name: string, admin: Admin, audit: boolean, server?: ServerProcess) {
    this.project = project;
    this.#name = name;
    this.#admin = admin;
    this.#audited = audit;
    this.#server = server;
    this.#restoreKeys = IS_HOSTED ? undefined : hideRealKeys(project.apiKey);
  }

  /**
   * Reports how the test ended, and deletes the project. Gives what may explain a failure. Throws
   * an AuditError if the test passed and should have failed.
   */
  async end(ending: Ending): Promise<Explanation> {
    const passed = ending.outcome === "passed";
    const hasFailed = !passed && ending.outcome !== "skipped";
    const explanation: Explanation = {};
    this.#output = this.#printed?.end() ?? {};
    this.#restoreKeys?.();
    let errors: Finding[] = [];
    try {
      await this.report(ending);
      const call = { path: { id: this.project.id }, query: { passed } };
      const { findings } = await this.#admin.call("GET /projects/{id}/review", call);
      if (passed && this.#audited) errors = findings.filter((f) => f.severity === "error");
      if (hasFailed || errors.length > 0) {
        explanation.audit = findings.map((finding) => finding.text).join("\n");
        explanation.timeline = await this.project.timeline().catch(unlessDeleted);
      } else if (this.#audited && !IS_HOSTED) this.#keepForTheEnd(findings);
      await this.project.delete().catch(unlessDeleted);
    } catch (error) {
      if (!(error instanceof NoServer && hasFailed)) throw error;
    }
    const output = this.#server?.takeOutput();
    if (output?.includes("Traceback")) explanation.server = output;
    if (errors.length > 0) {
      const message = "mock-computer's audit of the client found errors.";
      throw new AuditError(explained(message, explanation));
    }
    return explanation;
  }

  /** The server keeps the last report. */
  async report(ending: Ending): Promise<void> {
    const call = { path: { id: this.project.id }, json: { ...ending, ...this.#output } };
    await this.#admin.call("POST /projects/{id}/verdict", call);
  }

  #keepForTheEnd(findings: Finding[]): void {
    for (const { rule, text } of findings) {
      const known = warnings.get(rule) ?? { text, tests: new Set() };
      warnings.set(rule, known);
      known.tests.add(this.#name);
    }
  }
}

/** A test may delete its own project. */
function unlessDeleted(error: unknown): string {
  if (error instanceof AdminError && error.status === 404) return "";
  throw error;
}

/** The server that the environment names, or else one that is started for these tests. */
class SuiteServer {
  readonly #options: FixtureOptions;
  // As they are before any test changes them.
  readonly #environment = { ...process.env };
  readonly #folder = process.cwd();
  #server: ServerProcess | undefined;
  #joined: Promise<Admin> | undefined;

  constructor(options: FixtureOptions) {
    this.#options = options;
  }

  async admin(): Promise<Admin> {
    const { MOCK_COMPUTER_URL: url, MOCK_COMPUTER_API_KEY: key } = this.#environment;
    if (url)
      return (this.#joined ??= join(new Admin(url, key ?? this.#options.apiKey), this.#options));
    this.#server ??= serverForTests(this.#options);
    return this.#server.listening;
  }

  /** `explore` knows a test by its file and name, so they must be the same in every run. */
  async begin(file: string, names: string[], options: TestOptions): Promise<ProjectUse> {
    const { audit = true, ...rest } = { ...this.#options.defaults, ...options };
    const whole = [relative(this.#folder, file), ...names].join(" > ");
    const name = wellFormed(whole.slice(-LONGEST_NAME));
    const begin = async () => {
      const admin = await this.admin();
      const project = await createProject(admin, { ...rest, name });
      return new ProjectUse(project, name, admin, audit, this.#server);
    };
    const server = this.#server;
    try {
      return await begin();
    } catch (error) {
      if (!server || !(error instanceof NoServer)) throw error;
      await server.stop(); // some suites kill all children after each test
      if (this.#server === server) this.#server = undefined;
      return begin();
    }
  }
}

function serverForTests(options: ServerOptions): ServerProcess {
  return new ServerProcess({ ...options, flags: ["--for-tests", ...(options.flags ?? [])] });
}

/** Refuses a running server that lacks what the options ask for. */
async function join(admin: Admin, options: ServerOptions): Promise<Admin> {
  const { scenarios = [], isolate = false, noShell = false, unconfined = false } = options;
  const paths = [scenarios].flat().map((path) => resolve(path));
  try {
    await admin.call("POST /scenario-folders", { json: { paths } });
    const json = { isolate, no_shell: noShell, unconfined };
    await admin.call("POST /shell-requirements", { json });
    return admin;
  } catch (error) {
    const message = error instanceof Error ? error.message : String(error);
    throw new StartError(`The tests can't use the server in MOCK_COMPUTER_URL. ${message}`);
  }
}

interface Explanation {
  timeline?: string;
  audit?: string;
  server?: string;
}

function explained(message: string, { audit, timeline, server }: Explanation): string {
  const sections = [
    message.trimEnd(),
    audit && `The project's audit:\n${audit}`,
    timeline && !message.includes(TIMELINE) && `${TIMELINE}\n${timeline}`,
    server && `The server's log:\n${server}`,
  ];
  return sections.filter(Boolean).join("\n\n") + "\n";
}

/** Some reporters print an error's message, and some its stack. */
function explain(error: { message: string; stack?: string }, explanation: Explanation): void {
  const { message, stack = "" } = error;
  if (typeof message !== "string") return; // anything can be thrown
  const whole = explained(message, explanation);
  Reflect.set(error, "message", whole);
  const rewritten = stack.replace(message, () => whole);
  Reflect.set(error, "stack", rewritten === stack ? whole + stack : rewritten);
}

function endingOf(errors: unknown[]): Ending {
  if (errors.length === 0) return { outcome: "passed" };
  // Snapshots and custom matchers of vitest throw plain errors, with what they compared.
  const isAssertion = (error: unknown) => {
    const { name, diff, failureType } = Object(error) as Record<string, unknown>;
    return name === "AssertionError" || diff !== undefined || failureType === "subtestsFailed";
  };
  const worst = errors.find((error) => !isAssertion(error)) ?? errors[0];
  const { name = "Error", message = String(worst) } = Object(worst) as Partial<Error>;
  const [line = ""] = `${name}: ${message}`.split("\n");
  const outcome = errors.every(isAssertion) ? "failed" : "error";
  return { outcome, error: wellFormed(line.slice(0, LONGEST_ERROR)) };
}
