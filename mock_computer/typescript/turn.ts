/** What a test waited for didn't come. The message has the project's timeline. */
export class TimeoutError extends CallersError {
  override readonly name = "TimeoutError";
}

export interface Waiting {
  /** In real time. Default: "5s". */
  timeout?: Duration;
}

type AskDetails = Omit<Extract<ScenarioAsk, object>, "question" | "as">;

/** The agent's work on one `run`, through any questions. */
class Turn {
  readonly id: string;
  readonly session: string;
  readonly sandboxId: string;
  readonly computerId: string;
  readonly scenario: string;
  /** Whole, with secrets as `$NAME`. */
  readonly goal: string;
  readonly context: string;
  readonly skills: string[];
  readonly #admin: Admin;
  readonly #path: { id: string; turn_id: string };
  #messagesTaken = 0;

  constructor(admin: Admin, projectId: string, info: AgentTurn) {
    this.id = info.id;
    this.session = info.session;
    this.sandboxId = info.sandbox_id;
    this.computerId = info.computer_id;
    this.scenario = info.scenario;
    this.goal = info.goal;
    this.context = info.context;
    this.skills = info.skills;
    this.#admin = admin;
    this.#path = { id: projectId, turn_id: info.id };
  }

  /** Its `attachments`, `messages`, `state`, `waiting_for` and `result` as they are now. */
  read(): Promise<AgentTurn> {
    return this.#read({});
  }

  /** Any steps of the scenario language. Resolves once they have played, or have to wait. */
  async play(...steps: ScenarioStep[]): Promise<void> {
    const call = { path: this.#path, json: steps };
    await this.#admin.call("POST /projects/{id}/turns/{turn_id}/steps", call);
  }

  /** The step `reasoning`, which `/v2` sends as `progress`. */
  say(text: string): Promise<void> {
    return this.play({ reasoning: text });
  }

  /** Doesn't wait for the answer, which `nextMessage` gives. */
  ask(question: string, details: AskDetails = {}): Promise<void> {
    return this.play({ ask: { question, ...details } });
  }

  /** Writes a file under the session's working directory. */
  write(path: string, content: string | Uint8Array): Promise<void> {
    return this.play({ write: { path, base64: Buffer.from(content).toString("base64") } });
  }

  /** Ends the turn. Its artifacts exist once this resolves. */
  finish(summary?: string, details: Omit<ScenarioOutcome, "summary"> = {}): Promise<void> {
    return this.play({ finish: { summary: summary ?? null, ...details } });
  }

  /** Each call gives the text of the next answer or steer. */
  async nextMessage({ timeout = "5s" }: Waiting = {}): Promise<string> {
    for (;;) {
      const messages = this.#messagesTaken + 1;
      const info = await this.#read({ messages, timeout: spelled(timeout) });
      if (info.messages.length < messages) {
        const when = info.result ? "before the turn ended" : `within ${spelled(timeout)}`;
        throw await timedOut(this.#admin, this.#path.id, `No answer or steer came ${when}`);
      }
      const message = info.messages[this.#messagesTaken]; // another call may have been quicker
      if (message) {
        this.#messagesTaken += 1;
        return message.text;
      }
    }
  }

  /** For a turn that the client is to cancel, or that plays by itself. */
  async waitForEnd({ timeout = "5s" }: Waiting = {}): Promise<TurnEnding> {
    const { result } = await this.#read({ ended: true, timeout: spelled(timeout) });
    if (result) return result;
    const what = `The turn hasn't ended after ${spelled(timeout)}`;
    throw await timedOut(this.#admin, this.#path.id, what);
  }

  /** YAML that plays this turn again without help. */
  async asScenario(): Promise<string> {
    const path = this.#path;
    const text = await this.#admin.bytes("GET /projects/{id}/turns/{turn_id}/scenario", { path });
    return text.toString();
  }

  #read(query: { messages?: number; ended?: boolean; timeout?: string }): Promise<AgentTurn> {
    return this.#admin.call("GET /projects/{id}/turns/{turn_id}", { path: this.#path, query });
  }
}

export type { Turn };

function spelled(duration: Duration): string {
  return typeof duration === "string" ? duration : `${String(duration)}s`;
}

const TIMELINE = "The project's timeline:";

async function timedOut(admin: Admin, id: string, what: string): Promise<TimeoutError> {
  const { text } = await admin.call("GET /projects/{id}/timeline", { path: { id } });
  return new TimeoutError(`${what}. ${TIMELINE}\n${text}`);
}
