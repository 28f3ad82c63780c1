"""Runs a batch of jobs side by side on /v2. A failed job is recorded, and the others go on."""

import hashlib
import http.client
import json
import logging
import os
import random
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from urllib.parse import urlsplit

URL = urlsplit(os.environ["MOCK_COMPUTER_URL"])
TOKEN = os.environ["MOCK_COMPUTER_TOKEN"]
OUT = Path(os.environ["MOCK_COMPUTER_SCRATCH"])
JOBS = {
    "north": "[scenario:report] Total the ledger of the northern region.",
    "south": "[scenario:question] Check the ledger of the southern region.",
}
ANSWER = "Use the latest quarter."

MAX_TRIES = 5
MAX_QUESTIONS = 3
JOB_SECONDS = 600

log = logging.getLogger("batch")


class PineError(Exception):
    def __init__(self, message, status=None):
        super().__init__(message)
        self.status = status


def exchange(method, path, body, headers):
    secure = URL.scheme == "https"
    connect = http.client.HTTPSConnection if secure else http.client.HTTPConnection
    connection = connect(URL.netloc, timeout=2)
    try:
        connection.request(method, URL.path + path, body, headers)
        response = connection.getresponse()
        return response, response.read()
    finally:
        connection.close()


def request(method, path, body=None, key=None):
    headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
    if key:
        headers["Idempotency-Key"] = key
    payload = None if body is None else json.dumps(body)
    for attempt in range(MAX_TRIES):
        pause = 0.05 * 2**attempt + random.uniform(0, 0.025)
        try:
            response, content = exchange(method, path, payload, headers)
        except (OSError, http.client.HTTPException) as error:
            failure = PineError(f"{method} {path}: {error!r}")
        else:
            if response.status < 300:
                return content
            failure = PineError(f"{method} {path}: HTTP {response.status}", response.status)
            if response.status < 500 and response.status not in (408, 429):
                raise failure
            pause += float(response.getheader("Retry-After", 0))
        if attempt + 1 < MAX_TRIES:
            log.warning("%s; trying again in %.2f s", failure, pause)
            time.sleep(pause)
    raise failure


def api(method, path, body=None, key=None):
    return json.loads(request(method, path, body, key))


def create_session(session):
    try:
        api("POST", "/sessions", {"name": session})
    except PineError as error:
        if error.status != 409:
            raise
        # An earlier try may have created it. This raises if the conflict was something else.
        api("GET", f"/sessions/{session}")


def destroy_session(session):
    try:
        request("DELETE", f"/sessions/{session}?clean=true")
    except PineError as error:
        if error.status != 404:
            raise


def run_goal(session, goal):
    agent = f"/v2/sessions/{session}/agent"
    deadline = time.monotonic() + JOB_SECONDS
    turn = api("POST", f"{agent}/run", {"goal": goal}, key=str(uuid.uuid4()))
    questions = 0
    while time.monotonic() < deadline:
        if turn["state"] in ("running", "canceling"):
            turn = api("GET", f"{agent}/turns/{turn['turn_id']}?wait_seconds=1")
        elif turn["state"] == "needs_input" and questions < MAX_QUESTIONS:
            questions += 1
            log.info("%s asks: %s", session, turn["result"]["summary"])
            turn = api("POST", f"{agent}/answer", {"turn_id": turn["turn_id"], "answer": ANSWER})
        elif turn["state"] == "completed":
            return turn["result"]
        else:
            raise PineError(f"the turn ended as {turn['state']}: {turn['result']['summary']}")
    raise PineError("the job ran out of time")


def download(session, folder):
    folder.mkdir(exist_ok=True)
    path = f"/v1/sessions/{session}/artifacts"
    for artifact in reversed(api("GET", path)["artifacts"]):
        content = request("GET", f"{path}/{artifact['id']}")
        if hashlib.sha256(content).hexdigest() != artifact["sha256"]:
            raise PineError(f"{artifact['filename']} has the wrong checksum")
        (folder / Path(artifact["filename"]).name).write_bytes(content)


def run_job(name, goal):
    session = f"batch-{name}-{uuid.uuid4().hex[:6]}"
    started = time.monotonic()
    try:
        create_session(session)
        result = run_goal(session, goal)
        if result["artifacts"]:
            download(session, OUT / name)
    finally:
        destroy_session(session)
    return {"summary": result["summary"], "seconds": round(time.monotonic() - started, 3)}


def show_progress(done):
    bar = "#" * (20 * done // len(JOBS))
    print(f"\r[{bar:<20}] {done}/{len(JOBS)}", end="", flush=True)


def main():
    logging.basicConfig(level=logging.INFO, format="%(levelname)s [%(threadName)s] %(message)s")
    results = {}
    show_progress(0)
    with ThreadPoolExecutor(max_workers=4, thread_name_prefix="job") as pool:
        futures = {pool.submit(run_job, name, goal): name for name, goal in JOBS.items()}
        for done, future in enumerate(as_completed(futures), 1):
            name = futures[future]
            try:
                results[name] = {"status": "ok", **future.result()}
            except Exception as error:
                log.exception("job %s failed", name)
                results[name] = {"status": "failed", "error": str(error)}
            show_progress(done)
    (OUT / "results.json").write_text(json.dumps(results, indent=2))
    failed = sum(result["status"] == "failed" for result in results.values())
    print(f"\n{len(results) - failed} succeeded, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
