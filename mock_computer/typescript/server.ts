export interface ServerOptions {
  /** How to call the program. Default: ["mock-computer"]. */
  command?: string[];
  /** Folders of scenarios, or single files. */
  scenarios?: string | string[];
  /** Gives each session its own user and file system view. Needs Linux and bubblewrap. */
  isolate?: boolean;
  /** Refuses `exec`, and fails `shell` steps. */
  noShell?: boolean;
  /** Lets a session's commands write anywhere that you can. */
  unconfined?: boolean;
  /** Further flags of `serve`, such as "--port=7463". */
  flags?: string[];
  /** Guards the admin API. Default: the variable MOCK_COMPUTER_API_KEY. */
  apiKey?: string;
}

/** The server didn't start, or can't serve these tests. */
export class StartError extends Error {
  override readonly name = "StartError";
}

const GREETING = / is listening on (\S+)\n(?: {2}Key, made up for this start: (\S+)\n)?/;
// The shell's settings describe the machine. Any other variable is meant for another server.
const NOT_INHERITED = /^MOCK_COMPUTER_(?!(ISOLATE|NO_SHELL|UNCONFINED)$)/;

/** `serve`, which lives while its standard input is open. No kill of this process outlasts that. */
class ServerProcess {
  readonly listening: Promise<Admin>;
  #output = "";
  readonly #child;
  readonly #closed: Promise<unknown>;

  constructor(options: ServerOptions) {
    const { command = [], scenarios = [], flags = [] } = options;
    const { apiKey = process.env["MOCK_COMPUTER_API_KEY"] } = options;
    const [program = "mock-computer", ...words] = command;
    const serve = ["serve", "--port=0", "--quiet", "--until-stdin-closes", ...flags];
    serve.push(...[scenarios].flat().map((path) => `--scenarios=${resolve(path)}`));
    if (options.isolate) serve.push("--isolate");
    if (options.noShell) serve.push("--no-shell");
    if (options.unconfined) serve.push("--unconfined");
    const others = Object.entries(process.env).filter(([name]) => !NOT_INHERITED.test(name));
    const child = childProcess.spawn(program, [...words, ...serve], {
      env: { ...Object.fromEntries(others), MOCK_COMPUTER_API_KEY: apiKey },
      detached: true, // or Ctrl-C would end it before the tests' cleanup
    });
    this.#child = child;
    this.#closed = new Promise((done) => {
      child.on("close", done);
    });
    this.listening = new Promise((done, fail) => {
      for (const stream of [child.stdout, child.stderr]) {
        stream.setEncoding("utf8").on("data", (text: string) => (this.#output += text));
      }
      const findUrl = () => {
        const [, url, key = apiKey] = GREETING.exec(this.#output) ?? [];
        if (url === undefined) return;
        child.stdout.off("data", findUrl);
        this.#keepNodeAlive("unref");
        done(new Admin(url, key));
      };
      child.stdout.on("data", findUrl);
      child.on("error", (error) => {
        const remedy = "Install mock-computer on the PATH, or give the option `command`.";
        fail(new StartError(`Can't run \`${program}\` (${error.message}). ${remedy}`));
      });
      child.on("close", () => {
        fail(new StartError(this.#output.trim() || "The server ended, and said nothing."));
      });
    });
  }

  /** What it has printed since the last call. */
  takeOutput(): string {
    const text = this.#output;
    this.#output = "";
    return text;
  }

  async stop(): Promise<void> {
    this.#keepNodeAlive("ref");
    this.#child.stdin.destroy();
    await this.#closed;
  }

  #keepNodeAlive(how: "ref" | "unref"): void {
    this.#child[how]();
    for (const pipe of this.#child.stdio) (pipe as Socket)[how]();
  }
}

/** A server, from `start` or `connect`. */
export class MockComputer {
  readonly url: string;
  readonly #admin: Admin;
  readonly #process: ServerProcess | undefined;

  private constructor(admin: Admin, process?: ServerProcess) {
    this.url = admin.url;
    this.#admin = admin;
    this.#process = process;
  }

  /** Starts a server on a free port. It ends with this process at the latest. */
  static async start(options: ServerOptions = {}): Promise<MockComputer> {
    const process = new ServerProcess(options);
    return new MockComputer(await process.listening, process);
  }

  /** Joins a server that is running already. Stopping only lets go of it. */
  static async connect(url: string, { apiKey }: { apiKey?: string } = {}): Promise<MockComputer> {
    const admin = new Admin(url, apiKey ?? process.env["MOCK_COMPUTER_API_KEY"]);
    await admin.call("GET /health", {});
    return new MockComputer(admin);
  }

  /** Makes a new project. */
  project(options: ProjectOptions = {}): Promise<Project> {
    return createProject(this.#admin, options);
  }

  async stop(): Promise<void> {
    await this.#process?.stop();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }
}
