"""Closes a quarter's books in two turns on /v1, and keeps the job and its events in SQLite."""

import hashlib
import http.client
import json
import logging
import os
import random
import sqlite3
import sys
import time
import urllib.error
import urllib.request
import uuid
from pathlib import Path

URL = os.environ["MOCK_COMPUTER_URL"]
TOKEN = os.environ["MOCK_COMPUTER_TOKEN"]
HOME = Path(os.environ["MOCK_COMPUTER_SCRATCH"])
SECRETS = {"LEDGER_PASSWORD": os.environ.get("LEDGER_PASSWORD", "fake-ledger-password")}
GOALS = [
    "[scenario:question] Sign in with $LEDGER_PASSWORD and open the books of Café Zoë.",
    "[scenario:report] Export the totals in €. Confirm the export with $LEDGER_PASSWORD.",
]
QUARTER = "Q2"

TIMEOUT = 2
ATTEMPTS = 5
TURN_ATTEMPTS = 3
TURN_SECONDS = 600
RETRYABLE = {408, 429, 500, 502, 503, 504}

SCHEMA = """
CREATE TABLE IF NOT EXISTS jobs (
    id INTEGER PRIMARY KEY,
    session TEXT NOT NULL,
    status TEXT NOT NULL DEFAULT 'running',
    attempts INTEGER NOT NULL DEFAULT 0,
    cursor INTEGER NOT NULL DEFAULT 0,
    error TEXT,
    created_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%d %H:%M:%f', 'now')),
    finished_at TEXT
);
CREATE TABLE IF NOT EXISTS activity (
    id INTEGER PRIMARY KEY,
    job_id INTEGER NOT NULL REFERENCES jobs,
    type TEXT NOT NULL,
    text TEXT,
    received_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%d %H:%M:%f', 'now'))
);
"""

log = logging.getLogger("ledger")


class JobError(Exception):
    pass


class ApiError(Exception):
    def __init__(self, response):
        self.status = response.status
        self.retry_after = float(response.headers.get("Retry-After", 0))
        self.problem = None
        if response.headers.get_content_type() == "application/problem+json":
            self.problem = json.load(response)["type"].removeprefix("/errors/")
        super().__init__(f"HTTP {self.status} {self.problem or response.reason}")


FAILURES = (ApiError, OSError, http.client.HTTPException)


def send(method, path, body=None, headers=None):
    request = urllib.request.Request(
        URL + path,
        method=method,
        data=None if body is None else json.dumps(body).encode(),
        headers={"X-Pine-Auth": TOKEN, "Content-Type": "application/json", **(headers or {})},
    )
    try:
        return urllib.request.urlopen(request, timeout=TIMEOUT)
    except urllib.error.HTTPError as response:
        with response:
            raise ApiError(response) from None


def back_off(what, error, attempt):
    """Waits before the next attempt, or raises the error if there should be none."""
    if isinstance(error, ApiError) and error.status not in RETRYABLE:
        raise error
    if attempt >= ATTEMPTS:
        raise error
    delay = 0.05 * 2 ** (attempt - 1) * random.uniform(1, 1.5)
    delay = max(delay, getattr(error, "retry_after", 0))
    log.warning("%s failed (%s), retry %d in %.0f ms", what, error, attempt, delay * 1000)
    time.sleep(delay)


def call(method, path, body=None, done_if=()):
    """Sends a request that is safe to repeat. The problems in `done_if` count as success."""
    attempt = 0
    while True:
        attempt += 1
        try:
            with send(method, path, body) as response:
                return response.read()
        except FAILURES as error:
            if getattr(error, "problem", None) in done_if:
                return None
            back_off(f"{method} {path}", error, attempt)


def read_events(response):
    data = []
    for line in response:
        if line.startswith(b"data:"):
            data.append(line[5:])
        elif line == b"\n" and data:
            yield json.loads(b"".join(data))
            data = []


class Job:
    def __init__(self, db):
        self.db = db
        self.session = f"ledger-{uuid.uuid4().hex[:8]}"
        self.agent = f"/v1/sessions/{self.session}/agent"
        self.cursor = 0
        self.turns = 0
        with db:
            self.id = db.execute("INSERT INTO jobs (session) VALUES (?)", [self.session]).lastrowid

    def run(self):
        try:
            call("POST", "/sessions", {"name": self.session}, done_if=["session-name-taken"])
            for goal in GOALS:
                self.complete(goal)
            self.save_artifacts()
        finally:
            call("DELETE", f"/sessions/{self.session}", done_if=["session-not-found"])

    def complete(self, goal):
        for _ in range(TURN_ATTEMPTS):
            with self.db:
                self.db.execute("UPDATE jobs SET attempts = attempts + 1 WHERE id = ?", [self.id])
            self.start_turn({"goal": goal, "secrets": SECRETS})
            self.turns += 1
            result = self.follow_turn()
            if result["terminal_reason"] != "coordinator_restarted":
                break
            log.warning("the Computer's services restarted during the turn")
        if result["status"] != "ok":
            raise JobError(f"the turn ended as {result['terminal_reason']}: {result['summary']}")
        log.info("turn finished: %s", result["summary"])

    def start_turn(self, body):
        for attempt in range(1, ATTEMPTS + 1):
            try:
                send("POST", f"{self.agent}/run", body).close()
                return
            except FAILURES as error:
                back_off("run", error, attempt)
            # The turn may have started although we got no response.
            if len(json.loads(call("GET", f"{self.agent}/turns"))["turns"]) > self.turns:
                return

    def follow_turn(self):
        for event in self.events():
            if event["event_id"] <= self.cursor:
                continue
            self.record(event)
            if event["type"] == "needs_input":
                self.answer(event)
            elif event["type"] == "result":
                return event["payload"]
        raise JobError("the turn took too long")

    def events(self):
        deadline = time.monotonic() + TURN_SECONDS
        failures = 0
        while time.monotonic() < deadline:
            start = self.cursor
            headers = {"Last-Event-ID": str(start)} if start else {}
            try:
                with send("GET", f"{self.agent}/events", headers=headers) as response:
                    try:
                        yield from read_events(response)
                    except TimeoutError:
                        continue  # The agent is quiet, or the connection is dead. Reopen it.
                raise ConnectionError("the stream ended before the result")
            except FAILURES as error:
                failures = 1 if self.cursor > start else failures + 1
                back_off("event stream", error, failures)

    def record(self, event):
        payload = event["payload"]
        text = payload.get("text") or payload.get("question") or payload.get("summary")
        self.cursor = event["event_id"]
        with self.db:
            self.db.execute(
                "INSERT INTO activity (job_id, type, text) VALUES (?, ?, ?)",
                [self.id, event["type"], text],
            )
            self.db.execute("UPDATE jobs SET cursor = ? WHERE id = ?", [self.cursor, self.id])

    def answer(self, event):
        question = event["payload"]
        log.info("the agent asks %r, answering %s", question["question"], QUARTER)
        body = {
            "request_id": question["request_id"],
            "answer": QUARTER,
            "expected_turn_id": event["turn_id"],
        }
        call("POST", f"{self.agent}/answer", body, done_if=["no-pending-request", "no-active-task"])

    def save_artifacts(self):
        path = f"/v1/sessions/{self.session}/artifacts"
        for artifact in reversed(json.loads(call("GET", path))["artifacts"]):
            content = call("GET", f"{path}/{artifact['id']}")
            if hashlib.sha256(content).hexdigest() != artifact["sha256"]:
                raise JobError(f"{artifact['filename']} arrived damaged")
            (HOME / Path(artifact["filename"]).name).write_bytes(content)
            log.info("saved %s (%d bytes)", artifact["filename"], len(content))

    def finish(self, status, error=None):
        with self.db:
            self.db.execute(
                "UPDATE jobs SET status = ?, error = ?, finished_at = datetime('now') WHERE id = ?",
                [status, error, self.id],
            )


def main():
    logging.basicConfig(
        stream=sys.stdout, level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s"
    )
    db = sqlite3.connect(HOME / "ledger.db")
    db.executescript(SCHEMA)
    job = Job(db)
    log.info("job %d started in session %s", job.id, job.session)
    try:
        job.run()
    except (JobError, *FAILURES) as error:
        log.error("job %d failed: %s", job.id, error)
        job.finish("failed", str(error))
        return 1
    job.finish("done")
    log.info("job %d done", job.id)
    return 0


if __name__ == "__main__":
    sys.exit(main())
