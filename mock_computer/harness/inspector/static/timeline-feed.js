// The page's copy of one timeline, brought up to date from a cursor.

import { get, projectPath, sessionPath } from "./api.js";

const PAGES_PER_REFRESH = 8;

export class TimelineFeed {
  cursor = { epoch: "" };
  events = [];
  requests = new Map(); // by seq
  repeats = [];
  dropped = 0;
  session = null;
  version = 0; // grows whenever the rows change
  more = false;

  constructor(address) {
    this.address = address;
    this.path = address.name ? sessionPath(address) : projectPath(address);
  }

  async refresh() {
    for (let pages = 0; pages < PAGES_PER_REFRESH; pages++) {
      const { open = [], ...position } = this.cursor;
      const query = new URLSearchParams([
        ...Object.entries(position),
        ...open.map((seq) => ["open", seq]),
      ]);
      this.#mergePage(await get(`${this.path}/feed?${query}`));
      if (!this.more) break;
    }
  }

  #mergePage({ cursor, events, requests, dropped, session, more }) {
    const startsOver = cursor.epoch !== this.cursor.epoch;
    if (startsOver) Object.assign(this, { events: [], requests: new Map() });
    const changed = requests.filter(
      (request) => JSON.stringify(request) !== JSON.stringify(this.requests.get(request.seq)),
    );
    const stale = startsOver || events.length || changed.length || dropped !== this.dropped;
    Object.assign(this, { cursor, dropped, session, more });
    if (!stale) return;
    this.events.push(...events);
    for (const request of changed) this.requests.set(request.seq, request);
    for (const seq of this.requests.keys()) if (seq <= dropped) this.requests.delete(seq);
    this.repeats = [...this.requests.values()].flatMap((request) => request.repeats ?? []);
    this.version++;
  }

  /** Why clients got this event again, a word for each time. */
  repeatsOf({ id, picture }) {
    const covers = (run) => run.first <= id && id <= run.last && (run.pictures || !picture);
    return this.repeats.filter(covers).map((run) => run.why);
  }

  /** Everything in order. A request comes after the last event that was logged before it came. */
  rows() {
    const rows = this.dropped ? [{ kind: "note", key: "dropped", dropped: this.dropped }] : [];
    let next = 0;
    const eventsUpTo = (id) => {
      for (; next < this.events.length && this.events[next].id <= id; next++) {
        const event = this.events[next];
        const first = (this.events[next - 1]?.id ?? 0) + 1;
        if (first < event.id)
          rows.push({ kind: "gap", key: `g${first}`, first, last: event.id - 1 });
        if (event.turn) rows.push({ kind: "turn", key: `t${event.id}`, ...event.turn });
        rows.push({ kind: "event", key: `e${event.id}`, event });
      }
    };
    for (const request of [...this.requests.values()].sort((a, b) => a.seq - b.seq)) {
      eventsUpTo(request.after_event);
      rows.push({ kind: "request", key: `r${request.seq}`, request });
      for (const run of request.repeats ?? []) {
        rows.push({ kind: "repeat", key: `${run.why}${request.seq}`, seq: request.seq, ...run });
      }
    }
    eventsUpTo(Infinity);
    return rows;
  }
}
