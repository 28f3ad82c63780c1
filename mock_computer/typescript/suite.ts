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

type Outcome = TestReport["outcome"];

const LONGEST_NAME = 1000;
const IS_EXPLORED = "MOCK_COMPUTER_EXPLORING" in process.env;

/** One test's use of a project. */
class ProjectUse {
  readonly project: Project;
  readonly #admin: Admin;
  readonly #audited: boolean;
  readonly #server: ServerProcess | undefined;
  readonly #printed = IS_EXPLORED ? new Printed() : undefined;

  constructor(admin: Admin, info: ProjectInfo, audited: boolean, server?: ServerProcess) {
    this.project = new Project(admin, info);
    this.#admin = admin;
    this.#audited = audited;
    this.#server = server;
  }

  /**
   * Reports the outcome and deletes the project. Gives what may explain a failure, and throws an AuditError if the test
   * should have failed. A test that was skipped has no outcome.
   */
  async end(outcome: Outcome | undefined): Promise<Explanation> {
    const hasFailed = outcome === "failed" || outcome === "error";
    const explanation: Explanation = {};
    const printed = this.#printed?.end() ?? null;
    let errors: Finding[] = [];
    try {
      const path = { id: this.project.id };
      if (outcome) {
        const json = { outcome, output: printed };
        await this.#admin.call("POST /projects/{id}/verdict", { path, json });
      }
      const findings = await this.project.audit();
      if (outcome && this.#audited) errors = findings.filter((f) => f.severity === "error");
      if (hasFailed || errors.length > 0) {
        explanation.timeline = await this.project.timeline();
        explanation.audit = (hasFailed ? findings : errors).map(described).join("\n");
      }
      await this.project.delete();
    } catch (error) {
      const wasDeleted = error instanceof AdminError && error.status === 404;
      if (!wasDeleted && !(error instanceof NoServer && hasFailed)) throw error;
    }
    const output = this.#server?.takeOutput();
    if (output?.includes("Traceback")) explanation.server = output;
    if (errors.length > 0 && !hasFailed) {
      const message = "mock-computer's audit of the client found errors.";
      throw new AuditError(explained(message, explanation));
    }
    return explanation;
  }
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
    this.#server ??= new ServerProcess(this.#options);
    return new Admin(await this.#server.listening, this.#options.apiKey);
  }

  /** `explore` knows a test by its file and name, so they must be the same in every run. */
  async begin(file: string, names: string[], options: TestOptions): Promise<ProjectUse> {
    const { audit = true, ...rest } = { ...this.#options.defaults, ...options };
    const whole = [relative(this.#folder, file), ...names].join(" > ");
    const name = Buffer.from(whole.slice(-LONGEST_NAME)).toString(); // mends a character cut in two
    const begin = async () => {
      const admin = await this.admin();
      const info = await admin.call("POST /projects", { json: { ...rest, name } });
      return new ProjectUse(admin, info, audit, this.#server);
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

async function join(admin: Admin, { scenarios = [] }: ServerOptions): Promise<Admin> {
  const paths = [scenarios].flat().map((path) => resolve(path));
  if (paths.length === 0) return admin;
  try {
    await admin.call("POST /scenario-folders", { json: { paths } });
    return admin;
  } catch (error) {
    if (!(error instanceof AdminError && error.status === 403)) throw error;
    const remedy = "Give `scenarios` where it is started, such as to `shareServer`, and not here.";
    throw new StartError(`MOCK_COMPUTER_URL names a server that takes no folders now. ${remedy}`);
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

function described({ severity, rule, session, requests, message }: Finding): string {
  const places = requests.map((seq) => `request #${String(seq)}`);
  if (session) places.unshift(`session ${session}`);
  return `${severity} ${rule}${places.length > 0 ? ` (${places.join(", ")})` : ""}\n  ${message}`;
}

function outcomeOf(errors: unknown[]): Outcome {
  if (errors.length === 0) return "passed";
  // Snapshots and custom matchers of vitest throw plain errors, with what they compared.
  const isAssertion = (error: unknown) => {
    const { name, diff } = Object(error) as { name?: string; diff?: string };
    return name === "AssertionError" || diff !== undefined;
  };
  return errors.every(isAssertion) ? "failed" : "error";
}
