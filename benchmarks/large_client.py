"""A client with one bug, at any size: `large_client.py SESSIONS`, or as tests with pytest.

It resends a `run` without looking first. It prints every step, and destroys every session.
"""

import json
import os
import sys
from http.client import HTTPConnection, HTTPException


def call(method: str, path: str, body: object = None, attempts: int = 3) -> bytes:
    connection = HTTPConnection(os.environ["MOCK_COMPUTER_URL"].removeprefix("http://"))
    headers = {"Authorization": f"Bearer {os.environ['MOCK_COMPUTER_TOKEN']}"}
    try:
        connection.request(method, path, body and json.dumps(body), headers)
        return connection.getresponse().read()
    except (OSError, HTTPException):
        if attempts == 1:
            raise
        return call(method, path, body, attempts - 1)
    finally:
        connection.close()


def job(name: str) -> None:
    call("POST", "/sessions", {"name": name})
    call("POST", f"/v1/sessions/{name}/agent/run", {"goal": f"Pay the invoice of {name}"})
    for line in call("GET", f"/v1/sessions/{name}/agent/events").splitlines():
        if line.startswith(b"data: ") and (event := json.loads(line[6:]))["type"] == "step":
            print(event["payload"]["text"])
    call("DELETE", f"/sessions/{name}")


if __name__ == "__main__":
    for number in range(int(sys.argv[1])):
        job(f"job-{number}")
