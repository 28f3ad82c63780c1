/** An operation's name, or the start of several and a `*`. */
export type OperationPattern = Operation | `${string}*`;
export type Effect = FaultRule["effect"];
export type FaultOptions<E extends Effect> = Omit<
  Extract<FaultRule, { effect: E }>,
  "operation" | "effect"
>;
type OptionalIfEmpty<T> = Partial<T> extends T ? [options?: T] : [options: T];

export interface JournalFilter extends Waiting {
  operation?: OperationPattern;
  session?: string;
  /** Waits for that many matches. After `timeout` it gives fewer. */
  count?: number;
  /** Adds `query` and `headers`, and clips nothing. */
  full?: boolean;
}

/** One isolated world on a server, with a Computer that is already bound. */
class Project {
  readonly id: string;
  /** The server. With `token`, it is the first Computer's data host. */
  readonly url: string;
  /** The first Computer's `ct_` token. */
  readonly token: string;
  /** For Pine's SDKs, as are `controlHost` and `apiKey`. */
  readonly endpoint: string;
  readonly controlHost: string;
  readonly apiKey: string;
  readonly #admin: Admin;
  readonly #path: { id: string };
  readonly #variables: Variables;
  readonly #latestTaken = new Map<string, number>(); // by session, with "" for any

  constructor(admin: Admin, info: ProjectInfo, variables: Variables) {
    this.id = info.id;
    this.url = info.url;
    this.token = info.computer.token;
    this.endpoint = info.endpoint;
    const isLocal = ["127.0.0.1", "localhost"].includes(new URL(info.url).hostname);
    this.controlHost = isLocal ? info.control_host : `api.${info.endpoint}`;
    this.apiKey = info.api_key;
    this.#admin = admin;
    this.#path = { id: info.id };
    this.#variables = variables;
    leadNamesToServer(info.url);
  }

  /** Variables that point a process of your own at this project. */
  get env(): Record<string, string> {
    return merged(this.#variables, this.apiKey);
  }

  /** `fetch` for a path of the first Computer, with its token. With `json`, it is a POST. */
  fetch(path: string, { json, ...init }: RequestInit & { json?: unknown } = {}): Promise<Response> {
    const headers = new Headers(init.headers);
    if (!headers.has("authorization")) headers.set("authorization", `Bearer ${this.token}`);
    if (json !== undefined) headers.set("content-type", "application/json");
    const posted = json === undefined ? {} : { method: "POST", body: JSON.stringify(json) };
    return realFetch(new URL(path, this.url), { ...posted, ...init, headers });
  }

  /** Adds or replaces a scenario, given as an object or as YAML. */
  async addScenario(name: string, scenario: Scenario | string): Promise<void> {
    const body = typeof scenario === "string" ? { content: scenario } : { json: scenario };
    const path = { ...this.#path, name };
    await this.#admin.call("PUT /projects/{id}/scenarios/{name}", { path, ...body });
  }

  /** Arms a fault. By default it affects the next request of that operation. */
  async fault<E extends Effect>(
    operation: OperationPattern,
    effect: E,
    ...[options]: OptionalIfEmpty<FaultOptions<E>>
  ): Promise<void> {
    const json = { ...options, operation, effect } as FaultRule;
    await this.#admin.call("POST /projects/{id}/faults", { path: this.#path, json });
  }

  /** Disarms all rules, or those that were armed with exactly this operation. */
  async clearFaults(operation?: OperationPattern): Promise<void> {
    const query = operation === undefined ? {} : { operation };
    await this.#admin.call("DELETE /projects/{id}/faults", { path: this.#path, query });
  }

  /** Causes an incident on the first Computer, or on the named sandbox. */
  async incident(kind: Incident["kind"], options: Omit<Incident, "kind"> = {}): Promise<void> {
    const json = { ...options, kind };
    await this.#admin.call("POST /projects/{id}/incidents", { path: this.#path, json });
  }

  /** Lets all that holds at this gate pass, now and later. */
  async openGate(name: string): Promise<void> {
    const path = { ...this.#path, name };
    await this.#admin.call("POST /projects/{id}/gates/{name}/open", { path });
  }

  async closeGate(name: string): Promise<void> {
    const path = { ...this.#path, name };
    await this.#admin.call("POST /projects/{id}/gates/{name}/close", { path });
  }

  /** Moves the clock, and gives the new time once all that fell due has happened. */
  async advance(by: Duration): Promise<string> {
    const call = { path: this.#path, json: { by } };
    return (await this.#admin.call("POST /projects/{id}/clock/advance", call)).now;
  }

  /** The requests so far, oldest first. */
  async journal({ timeout = "5s", ...filter }: JournalFilter = {}): Promise<JournaledRequest[]> {
    const call = { path: this.#path, query: { ...filter, timeout: spelled(timeout) } };
    return (await this.#admin.call("GET /projects/{id}/journal", call)).requests;
  }

  /** The latest requests and events as lines of text, and what each turn is waiting for. */
  async timeline(): Promise<string> {
    return (await this.#admin.call("GET /projects/{id}/timeline", { path: this.#path })).text;
  }

  /** One for each run that was accepted so far, oldest first. */
  async turns(query: { session?: string } = {}): Promise<Turn[]> {
    const listed = await this.#admin.call("GET /projects/{id}/turns", { path: this.#path, query });
    return listed.turns.map((info) => new Turn(this.#admin, this.id, info));
  }

  /** Each call gives the next run. */
  async nextTurn(wanted: Waiting & { session?: string } = {}): Promise<Turn> {
    const { session = "", timeout = "5s" } = wanted;
    const latest = (name: string) => this.#latestTaken.get(name) ?? 0;
    const taken = (name: string) => Math.max(latest(""), latest(name));
    for (;;) {
      const query = { session, after: taken(session), count: 1, timeout: spelled(timeout) };
      const call = { path: this.#path, query };
      const { turns } = await this.#admin.call("GET /projects/{id}/turns", call);
      if (turns.length === 0) {
        const whose = session && ` of session ${session}`;
        const what = `No run${whose} was accepted within ${query.timeout}`;
        throw await timedOut(this.#admin, this.id, what);
      }
      for (const info of turns) {
        const isNew = info.seq > taken(info.session);
        this.#latestTaken.set(session, Math.max(latest(session), info.seq));
        if (isNew) return new Turn(this.#admin, this.id, info);
      }
    }
  }

  /** From the artifact store of the first Computer, or of the one that is named. */
  storeRead(path: string, { computerId = "" } = {}): Promise<Buffer> {
    const call = { path: { ...this.#path, path }, query: { computer_id: computerId } };
    return this.#admin.bytes("GET /projects/{id}/store/{path}", call);
  }

  async storeWrite(path: string, content: string | Uint8Array, { computerId = "" } = {}) {
    const call = { path: { ...this.#path, path }, query: { computer_id: computerId }, content };
    await this.#admin.call("PUT /projects/{id}/store/{path}", call);
  }

  /** The client's mistakes so far. */
  async audit(): Promise<Finding[]> {
    return (await this.#admin.call("GET /projects/{id}/audit", { path: this.#path })).findings;
  }

  /** Ends its streams and processes, and removes its files. */
  async delete(): Promise<void> {
    await this.#admin.call("DELETE /projects/{id}", { path: this.#path });
  }
}

async function createProject(admin: Admin, options: ProjectOptions): Promise<Project> {
  const info = await admin.call("POST /projects", { json: options });
  const { variables } = await admin.call("GET /projects/{id}/env", { path: { id: info.id } });
  return new Project(admin, info, variables);
}

export type { Project };
