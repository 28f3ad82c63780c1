/** Its stack leaves this file out, so that a test runner quotes the line of the test. */
class CallersError extends Error {
  constructor(message: string) {
    super(message);
    const lines = this.stack?.split("\n") ?? [];
    const frames = lines.slice(message.split("\n").length);
    const ownFile = /[^(\s]+:(?=\d+:\d+\)?$)/.exec(frames[0] ?? "")?.[0] ?? "\n";
    const others = frames.filter((frame) => !frame.includes(ownFile));
    this.stack = [`${new.target.name}: ${message}`, ...others].join("\n");
  }
}

class NoServer extends CallersError {}

/** The admin API refused a call. */
export class AdminError extends CallersError {
  override readonly name = "AdminError";
  readonly status: number;
  /** The problem's slug, such as `invalid-field`. */
  readonly problem: string;

  constructor(detail: string, status: number, problem: string) {
    super(detail);
    this.status = status;
    this.problem = problem;
  }
}

interface Call {
  path?: Record<string, string>;
  query?: Record<string, string | number | boolean | undefined>;
  json?: unknown;
  content?: string | Uint8Array;
}

// Taken now, before a test stubs them.
const { request: httpRequest } = http;
const { fetch: realFetch } = globalThis;

class Admin {
  readonly url: string;
  readonly apiKey: string | undefined;
  readonly #headers: Record<string, string>;

  constructor(url: string, apiKey: string | undefined) {
    this.url = url.replace(/\/+$/, "");
    this.apiKey = apiKey;
    this.#headers = apiKey ? { authorization: `Bearer ${apiKey}` } : {};
  }

  async call<Route extends keyof Routes>(route: Route, call: Omit<Routes[Route], "answer">) {
    const text = (await this.bytes(route, call)).toString();
    return (text ? JSON.parse(text) : undefined) as Routes[Route]["answer"];
  }

  async bytes<Route extends keyof Routes>(
    route: Route,
    call: Omit<Routes[Route], "answer">,
  ): Promise<Buffer> {
    const { status, type, body } = await this.#send(route, call);
    if (status < 300) return body;
    if (type !== "application/problem+json") {
      const detail = `${this.url} answered ${String(status)}. Is it a mock-computer server?`;
      throw new AdminError(detail, status, "");
    }
    const problem = JSON.parse(body.toString()) as { type: string; detail: string };
    throw new AdminError(problem.detail, status, problem.type.replace("/errors/", ""));
  }

  async #send(route: string, { path = {}, query = {}, json, content }: Call) {
    const [method, template = ""] = route.split(" ");
    const filled = template.replace(/{(\w+)}/g, (_, name: string) =>
      encodeURIComponent(path[name] ?? ""),
    );
    const search = new URLSearchParams();
    for (const [name, value] of Object.entries(query)) {
      if (value !== undefined) search.set(name, String(value));
    }
    // An agent of its own knows no proxy, and leaves no connection to keep the process alive.
    const options = { method, headers: this.#headers, agent: false };
    try {
      const response = await new Promise<http.IncomingMessage>((done, fail) => {
        httpRequest(this.url, { ...options, path: `/__mock${filled}?${search.toString()}` }, done)
          .on("error", fail)
          .end(content ?? JSON.stringify(json));
      });
      const chunks: Buffer[] = [];
      for await (const chunk of response) chunks.push(chunk as Buffer);
      const { statusCode: status = 0, headers } = response;
      return { status, type: headers["content-type"], body: Buffer.concat(chunks) };
    } catch (error) {
      const reason = (error as Error).message || (error as NodeJS.ErrnoException).code;
      throw new NoServer(`No answer from mock-computer at ${this.url}: ${String(reason)}`);
    }
  }
}
