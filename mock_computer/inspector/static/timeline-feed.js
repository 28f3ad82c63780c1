// The page's copy of one timeline, brought up to date from a cursor.

import { get, historyPath, sessionPath } from "./api.js";

const PAGES_PER_REFRESH = 8;

export class TimelineFeed {
  version = 0; // grows whenever the rows change
  more = false;
  session;
  #cursor = {};
  #events = [];
  #requests = new Map(); // by seq
  #marks = new Map(); // by key
  #dropped = 0;
  #flagged = {};
  #laidOut;

  constructor(place) {
    this.place = place;
    this.path = place.name ? sessionPath(place) : historyPath(place);
  }

  /** `flagged` has the names of findings, by the numbers of their requests. */
  async refresh(flagged) {
    if (JSON.stringify(flagged) !== JSON.stringify(this.#flagged)) this.version++;
    this.#flagged = flagged;
    for (let pages = 0; pages < PAGES_PER_REFRESH; pages++) {
      const { open = [], ...position } = this.#cursor;
      const query = new URLSearchParams([
        ...Object.entries(position),
        ...open.map((seq) => ["open", seq]),
      ]);
      this.#mergePage(await get(`${this.path}/feed?${query}`));
      if (!this.more) break;
    }
  }

  #mergePage({ cursor, events, requests, marks, dropped, session, more }) {
    const changed = requests.filter(
      (request) => JSON.stringify(request) !== JSON.stringify(this.#requests.get(request.seq)),
    );
    if (events.length || changed.length || marks.length || dropped !== this.#dropped)
      this.version++;
    [this.#cursor, this.#dropped, this.session, this.more] = [cursor, dropped, session, more];
    this.#events.push(...events);
    for (const mark of marks) this.#marks.set(mark.key, mark);
    for (const request of changed) this.#requests.set(request.seq, request);
    for (const seq of this.#requests.keys()) if (seq <= dropped) this.#requests.delete(seq);
  }

  get rows() {
    if (this.#laidOut?.version !== this.version)
      this.#laidOut = { version: this.version, rows: this.#inOrder() };
    return this.#laidOut.rows;
  }

  row(key) {
    return this.rows.find((row) => row.key === key);
  }

  /** A request or a mark comes after the last event that was logged before it. */
  #inOrder() {
    const rows = this.#dropped ? [{ kind: "note", key: "dropped", dropped: this.#dropped }] : [];
    const repeats = this.#repeatsByEvent();
    let next = 0;
    const eventsUpTo = (id) => {
      for (; next < this.#events.length && this.#events[next].id <= id; next++) {
        const event = this.#events[next];
        const first = (this.#events[next - 1]?.id ?? 0) + 1;
        if (first < event.id)
          rows.push({ kind: "gap", key: `g${first}`, first, last: event.id - 1 });
        if (event.turn) rows.push({ kind: "turn", key: `t${event.turn.number}`, ...event.turn });
        rows.push({ kind: "event", key: `e${event.id}`, event, repeats: repeats.get(event.id) });
      }
    };
    const others = [...this.#requests.values(), ...this.#marks.values()];
    for (const item of others.sort((a, b) => a.moment - b.moment)) {
      eventsUpTo(item.after_event);
      if (item.seq) rows.push(...this.#requestRows(item));
      else rows.push({ kind: "mark", key: item.key, mark: item });
    }
    eventsUpTo(Infinity);
    return rows;
  }

  #requestRows(request) {
    const { seq, repeats = [] } = request;
    return [
      { kind: "request", key: `r${seq}`, request, findings: this.#flagged[seq] },
      ...repeats.map((run) => ({ kind: "repeat", key: `${run.why}${seq}`, seq, ...run })),
    ];
  }

  /** Why clients got each event again, a word for each time. */
  #repeatsByEvent() {
    const reasons = new Map();
    const positions = new Map(this.#events.map(({ id }, position) => [id, position]));
    for (const run of [...this.#requests.values()].flatMap(({ repeats }) => repeats ?? [])) {
      for (let at = positions.get(run.first); this.#events[at]?.id <= run.last; at++) {
        const { id, picture } = this.#events[at];
        if (!reasons.has(id)) reasons.set(id, []);
        if (run.pictures || !picture) reasons.get(id).push(run.why);
      }
    }
    return reasons;
  }
}
