"""The careless client of `mock-computer demo`. It retries a `run` as it would any request."""

import json
import os
from contextlib import suppress
from http.client import HTTPConnection, HTTPException


def post(path: str, body: object) -> None:
    headers = {"Authorization": f"Bearer {os.environ['MOCK_COMPUTER_TOKEN']}"}
    for _ in range(3):
        connection = HTTPConnection(os.environ["MOCK_COMPUTER_URL"].removeprefix("http://"))
        with suppress(OSError, HTTPException):
            connection.request("POST", path, json.dumps(body), headers)
            if connection.getresponse().status < 500:
                return
    raise SystemExit(f"{path} keeps failing.")


if __name__ == "__main__":
    post("/sessions", {"name": "job"})
    post("/v1/sessions/job/agent/run", {"goal": "Pay the invoice"})
