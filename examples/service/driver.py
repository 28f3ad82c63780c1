"""Submits one job to service.py, waits for it, and exits with 1 unless it succeeded."""

import http.client
import json
import os
import sys
import time
import urllib.error
import urllib.request
import uuid

URL = os.environ["MOCK_COMPUTER_SERVICE_URL"]
GOAL = "[scenario:question] Total the ledger."
DEADLINE = time.monotonic() + 60


def pause():
    if time.monotonic() > DEADLINE:
        sys.exit("The job did not finish in time.")
    time.sleep(0.05)


def call(path, body=None):
    data = json.dumps(body).encode() if body else None
    request = urllib.request.Request(URL + path, data, {"Content-Type": "application/json"})
    while True:
        try:
            with urllib.request.urlopen(request, timeout=2) as response:
                return json.load(response)
        except urllib.error.HTTPError as error:
            sys.exit(f"The service refused {path}: {error}")
        except (OSError, http.client.HTTPException, json.JSONDecodeError):
            pause()  # The service may be restarting.


def main():
    # The driver chooses the id, so submitting the job again can't create a second one.
    job_id = str(uuid.uuid4())
    call("/jobs", {"id": job_id, "goal": GOAL})
    while (job := call(f"/jobs/{job_id}"))["state"] in ("queued", "running"):
        pause()
    print(f"{job['state']}: {job['summary']}")
    return 0 if job["state"] == "done" else 1


if __name__ == "__main__":
    sys.exit(main())
