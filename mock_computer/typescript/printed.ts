// As they are before a test fakes them.
const { setInterval: realSetInterval, clearInterval: realClearInterval } = globalThis;
const LONGEST_OUTPUT = 100_000;

/** What one test prints on stdout, which `explore` compares. It is still printed as ever. */
class Printed {
  static readonly #listening = new Set<Printed>();
  readonly #wrapped: { owner: object; name: string; original: unknown; wrapper: unknown }[] = [];
  readonly #timer: NodeJS.Timeout;
  #text = "";
  #isKnown = true;
  #depth = 0;

  constructor() {
    Printed.#listening.add(this);
    if (Printed.#listening.size > 1) {
      for (const each of Printed.#listening) each.#isKnown = false; // whose line is whose?
    } else {
      for (const name of ["log", "info", "debug"])
        this.#wrap(console, name, (...values) => `${format(...values)}\n`);
      // Bytes are the test runner's own messages.
      this.#wrap(process.stdout, "write", (chunk) => (typeof chunk === "string" ? chunk : ""));
    }
    // A spy may swallow the text, and be gone again by the test's end.
    this.#timer = realSetInterval(this.#lookForSpies, 1).unref();
  }

  /** Gives the text, unless some of it may be missing or another test's. */
  end(): string | undefined {
    this.#lookForSpies();
    realClearInterval(this.#timer);
    Printed.#listening.delete(this);
    for (const { owner, name, original, wrapper } of this.#wrapped)
      if (Reflect.get(owner, name) === wrapper) Reflect.set(owner, name, original);
    if (!this.#isKnown || this.#text.length >= LONGEST_OUTPUT) return undefined;
    return Buffer.from(this.#text).toString(); // mends half a character
  }

  readonly #lookForSpies = (): void => {
    if (this.#wrapped.some(({ owner, name, wrapper }) => Reflect.get(owner, name) !== wrapper))
      this.#isKnown = false;
  };

  #wrap(owner: object, name: string, textOf: (...values: unknown[]) => string): void {
    const original = Reflect.get(owner, name) as (...values: unknown[]) => unknown;
    // A proxy, so that an earlier spy stays one.
    const wrapper = new Proxy(original, {
      apply: (target, self, values: unknown[]) => {
        const isOutermost = this.#depth++ === 0; // `console.log` may call `write`
        try {
          if (isOutermost && this.#text.length < LONGEST_OUTPUT) this.#text += textOf(...values);
          return Reflect.apply(target, self, values);
        } finally {
          this.#depth--;
        }
      },
    });
    Reflect.set(owner, name, wrapper);
    this.#wrapped.push({ owner, name, original, wrapper });
  }
}
