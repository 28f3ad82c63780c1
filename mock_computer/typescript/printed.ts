// As they are before a test fakes them.
const { setInterval: realSetInterval, clearInterval: realClearInterval } = globalThis;
const { setImmediate: realSetImmediate } = globalThis;
const LONGEST_STDOUT = 4 * 1024 * 1024;
const STDERR_KEPT = 1024 * 1024;
const RUNNERS_OWN_MESSAGE = 0xff; // the first byte of what node:test sends to its parent process

type Stream = "stdout" | "stderr";
type Callable = (...values: unknown[]) => unknown;
/** Takes the arguments of a call that may print, and its result. */
type Listener = (values: unknown[], result?: unknown) => void;

interface Wrapped {
  owner: object;
  name: string;
  original: unknown;
  wrapper: unknown;
  listener: Listener;
}

/** What one test prints, which `explore` compares between runs. It is still printed as ever. */
class Printed {
  static readonly #listening = new Set<Printed>();
  readonly #wrapped: Wrapped[] = [];
  readonly #timer: NodeJS.Timeout;
  readonly #texts: Record<Stream, string[]> = { stdout: [], stderr: [] };
  readonly #recentCalls = new Set<string>(); // since the last look for spies
  #hidden: string | undefined;
  #depth = 0;

  constructor() {
    Printed.#listening.add(this);
    if (Printed.#listening.size === 1) this.#listen();
    else {
      for (const each of Printed.#listening)
        each.#hidden = "The test runs beside another one in its process. Run them one at a time.";
    }
    // A spy may swallow the text, and be gone again by the test's end.
    this.#timer = realSetInterval(this.#followSpies, 1).unref();
  }

  end(): Pick<TestReport, "output" | "output_hidden" | "stderr"> {
    this.#followSpies();
    realClearInterval(this.#timer);
    Printed.#listening.delete(this);
    diagnostics.unsubscribe("child_process", this.#followChild);
    for (const { owner, name, original, wrapper } of this.#wrapped)
      if (Reflect.get(owner, name) === wrapper) Reflect.set(owner, name, original);
    syncBuiltinESMExports();
    const stdout = this.#texts.stdout.join("");
    if (stdout.length > LONGEST_STDOUT) this.#hidden ??= "The test prints over 4 MiB. Print less.";
    return {
      output: this.#hidden ? null : wellFormed(stdout),
      output_hidden: this.#hidden ?? null,
      stderr: wellFormed(this.#texts.stderr.join("").slice(-STDERR_KEPT)),
    };
  }

  #listen(): void {
    const methods = { stdout: ["log", "info", "debug"], stderr: ["warn", "error"] };
    for (const stream of ["stdout", "stderr"] as const) {
      for (const name of methods[stream]) {
        this.#wrap(console, name, (values) => {
          this.#add(stream, `${format(...values)}\n`);
        });
      }
      this.#wrap(process[stream], "write", ([chunk]) => {
        this.#add(stream, chunk);
      });
    }
    // Loggers such as pino write straight to the descriptor.
    for (const name of ["write", "writeSync", "writeFileSync"]) {
      this.#wrap(fs, name, ([descriptor, chunk]) => {
        if (descriptor === 1) this.#add("stdout", chunk);
        if (descriptor === 2) this.#add("stderr", chunk);
      });
    }
    for (const name of ["execSync", "execFileSync", "spawnSync"]) {
      this.#wrap(childProcess, name, (_, result) => {
        const { stdout = result, stderr } = Object(result) as Partial<Record<Stream, unknown>>;
        if (stdout === null) this.#hideChild();
        this.#add("stdout", stdout);
        this.#add("stderr", stderr);
      });
    }
    syncBuiltinESMExports();
    diagnostics.subscribe("child_process", this.#followChild);
  }

  #add(stream: Stream, chunk: unknown): void {
    if (typeof chunk === "string") this.#texts[stream].push(chunk);
    else if (chunk instanceof Uint8Array && chunk[0] !== RUNNERS_OWN_MESSAGE)
      this.#texts[stream].push(Buffer.from(chunk).toString());
  }

  #hideChild(): void {
    this.#hidden ??= 'A child process writes past the test. Start it with `stdio: "pipe"`.';
  }

  readonly #followChild = (message: unknown): void => {
    const { process: child } = message as { process: childProcess.ChildProcess };
    child.once("spawn", () => {
      if (!child.stdout) this.#hideChild();
      for (const stream of ["stdout", "stderr"] as const) {
        const pipe = child[stream];
        if (!pipe) continue;
        // A listener for `data` would take the text away from the test.
        this.#wrap(pipe, "push", ([chunk]) => {
          this.#add(stream, chunk);
        });
      }
    });
  };

  /** Wraps each function that has replaced ours, and reads the calls that it has had since. */
  readonly #followSpies = (): void => {
    for (const entry of this.#wrapped) {
      const current = Reflect.get(entry.owner, entry.name) as { mock?: { calls?: unknown } };
      if (current === entry.wrapper) continue;
      const { calls } = current.mock ?? {};
      if (Array.isArray(calls)) {
        for (const call of calls as (unknown[] | { arguments: unknown[] })[]) {
          const values = Array.isArray(call) ? call : call.arguments;
          if (!this.#recentCalls.has(format(...values))) entry.listener(values);
        }
      } else if (!WRAPPERS.has(current) && !Reflect.has(entry.original as object, "mock")) {
        // Neither a spy, nor what a spy that ended has put back.
        if (entry.owner === console || entry.owner === process.stdout)
          this.#hidden ??= `The test replaces \`${entry.name}\`. Use a spy of the test runner.`;
      }
      if (WRAPPERS.has(current)) entry.wrapper = current; // the spy was restored
      else entry.wrapper = this.#proxy(entry.owner, entry.name, entry.listener);
      entry.original = WRAPPERS.get(entry.wrapper as object);
    }
    this.#recentCalls.clear();
  };

  #wrap(owner: object, name: string, listener: Listener): void {
    const original: unknown = Reflect.get(owner, name);
    const wrapper = this.#proxy(owner, name, listener);
    this.#wrapped.push({ owner, name, original, wrapper, listener });
  }

  /** A proxy, so that a spy stays one. */
  #proxy(owner: object, name: string, listener: Listener): Callable {
    const original = Reflect.get(owner, name) as Callable;
    const wrapper = new Proxy(original, {
      apply: (target, self, values: unknown[]) => {
        // `console.log` may call `write`, which may call `fs.writeSync`.
        const counts = this.#depth++ === 0 && Printed.#listening.has(this);
        let result: unknown;
        try {
          return (result = Reflect.apply(target, self, values));
        } finally {
          this.#depth--;
          if (counts) listener(values, result);
          if (counts && owner !== fs) this.#recentCalls.add(format(...values));
        }
      },
    });
    WRAPPERS.set(wrapper, original);
    Reflect.set(owner, name, wrapper);
    return wrapper;
  }
}

/** The function behind each wrapper of ours. */
const WRAPPERS = new WeakMap<object, unknown>();

/** Mends a character that was cut in two. */
function wellFormed(text: string): string {
  return Buffer.from(text).toString();
}
