"""A small web service that runs jobs on a Pine Computer. driver.py is its client.

    POST /jobs      {"id": "report-1", "goal": "..."}. Sending an id again changes nothing.
    GET  /jobs/ID   {"id": ..., "state": "queued", "running", "done" or "failed", "summary": ...}

A job is stored before it is accepted, and each request to Pine is safe to repeat. After a crash,
the service therefore starts its unfinished jobs from the top, and Pine runs no goal twice.
"""

import http.client
import json
import logging
import os
import queue
import random
import re
import signal
import sqlite3
import threading
import time
import urllib.error
import urllib.request
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

URL = os.environ["MOCK_COMPUTER_URL"]
TOKEN = os.environ["MOCK_COMPUTER_TOKEN"]
DATABASE = Path(os.environ["MOCK_COMPUTER_SCRATCH"]) / "jobs.db"
ATTEMPTS = 5
MAX_QUESTIONS = 3

log = logging.getLogger("service")
pending = queue.Queue()
stopping = threading.Event()


def sql(statement, *values):
    with closing(sqlite3.connect(DATABASE)) as db, db:
        db.row_factory = sqlite3.Row
        return db.execute(statement, values).fetchall()


def pine(method, path, body=None, key=None, done_if=None):
    """Sends a request to Pine, with retries. The status `done_if` counts as success."""
    headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
    if key:
        headers["Idempotency-Key"] = key
    data = json.dumps(body).encode() if body else None
    request = urllib.request.Request(URL + path, data, headers, method=method)
    attempt = 0
    while True:
        attempt += 1
        delay = 0.025 * 2**attempt * random.uniform(1, 1.5)
        try:
            with urllib.request.urlopen(request, timeout=2) as response:
                return json.loads(response.read() or "null")
        except (OSError, http.client.HTTPException) as error:
            if isinstance(error, urllib.error.HTTPError):
                if error.status == done_if:
                    return None
                if error.status < 500 and error.status not in (408, 429):
                    raise
                delay += float(error.headers.get("Retry-After", 0))
            if attempt == ATTEMPTS:
                raise
            log.warning("%s %s failed, and will be retried: %s", method, path, error)
        time.sleep(delay)


def run_goal(session, job):
    """Returns the job's final state and its summary."""
    agent = f"/v2/sessions/{session}/agent"
    pine("POST", "/sessions", {"name": session}, done_if=409)
    # If Pine has seen this key, it returns the turn that it started then.
    turn = pine("POST", f"{agent}/run", {"goal": job["goal"]}, key=job["id"])
    questions = 0
    while True:
        if turn["state"] in ("running", "canceling"):
            turn = pine("GET", f"{agent}/turns/{turn['turn_id']}?wait_seconds=1")
        elif turn["state"] in ("needs_input", "answered") and questions < MAX_QUESTIONS:
            # Repeating an answer returns the turn that the first one started.
            answer = {"turn_id": turn["turn_id"], "answer": "Use your best judgment."}
            turn = pine("POST", f"{agent}/answer", answer)
            questions += 1
        else:
            return "done" if turn["state"] == "completed" else "failed", turn["result"]["summary"]


def process(job):
    session = f"job-{job['id']}"
    if job["state"] in ("queued", "running"):
        sql("UPDATE jobs SET state = 'running' WHERE id = ?", job["id"])
        try:
            state, summary = run_goal(session, job)
        except Exception as error:
            state, summary = "failed", str(error)
        # Store the outcome first, because Pine forgets the turn and its key with the session.
        sql("UPDATE jobs SET state = ?, summary = ? WHERE id = ?", state, summary, job["id"])
        log.info("job %s is %s: %s", job["id"], state, summary)
    pine("DELETE", f"/sessions/{session}?clean=true", done_if=404)
    sql("UPDATE jobs SET cleaned_up = 1 WHERE id = ?", job["id"])


def work():
    while (job := pending.get()) and not stopping.is_set():
        try:
            process(job)
        except Exception:
            log.exception("job %s is left for the next start", job["id"])


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        if self.path != "/jobs":
            return self.reply(404, {"error": "Send jobs to /jobs."})
        try:
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            job_id, goal = body["id"], body["goal"]
            valid = re.fullmatch(r"[A-Za-z0-9-]{1,50}", job_id) and isinstance(goal, str) and goal
        except (KeyError, TypeError, ValueError):
            valid = False
        if not valid:
            error = "Send JSON with a goal, and an id of up to 50 letters, digits and hyphens."
            return self.reply(400, {"error": error})
        insert = "INSERT OR IGNORE INTO jobs (id, goal) VALUES (?, ?) RETURNING *"
        for job in sql(insert, job_id, goal):
            pending.put(job)
        return self.reply(202, {"id": job_id})

    def do_GET(self):
        job_id = self.path.removeprefix("/jobs/")
        if jobs := sql("SELECT id, state, summary FROM jobs WHERE id = ?", job_id):
            return self.reply(200, dict(jobs[0]))
        return self.reply(404, {"error": "There is no such job."})

    def reply(self, status, body):
        content = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)


def main():
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    signals = {signal.SIGTERM, signal.SIGINT}
    signal.pthread_sigmask(signal.SIG_BLOCK, signals)  # They are handled by sigwait, below.
    sql(
        "CREATE TABLE IF NOT EXISTS jobs (id TEXT PRIMARY KEY, goal TEXT, summary TEXT,"
        " state TEXT DEFAULT 'queued', cleaned_up INTEGER DEFAULT 0)"
    )
    for job in sql("SELECT * FROM jobs WHERE NOT cleaned_up"):
        pending.put(job)
    server = ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler)
    worker = threading.Thread(target=work, daemon=True)
    worker.start()
    threading.Thread(target=server.serve_forever, daemon=True).start()

    signal.sigwait(signals)
    # Finish the current job and its clean-up. Queued jobs wait for the next start.
    stopping.set()
    pending.put(None)
    worker.join()


if __name__ == "__main__":
    main()
