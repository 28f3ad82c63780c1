"""Lets the contract suite test client.py. Copy it, and call your own SDK instead.

mock-computer conform -- python examples/adapter.py
"""

import json
import os
import sys
from base64 import b64decode, b64encode
from typing import Any

import httpx
from client import TIMEOUT, Event, NoAnswer, Refused, Session


class Adapter:
    """It has one method for each call that the client supports."""

    def __init__(self, http: httpx.Client) -> None:
        self.http = http
        self.delivered: list[Event] = []

    def hello(self) -> object:
        return {"name": "examples/client.py", "generation": "v1"}

    def open(self, session: str) -> None:
        self.session = Session(self.http, session, self.delivered.append)
        self.session.patience = 30
        self.session.create()

    def run(self, goal: str, **options: object) -> None:
        self.session.run(goal, **options)

    def events(self, until: list[str], after: int = 0) -> object:
        self.session.cursor = after
        self.session.next_stop(until)
        return self.delivered

    def answer(self, text: str, question: Event) -> None:
        self.session.answer(question, text)

    def steer(self, text: str, turn_id: str) -> None:
        self.session.steer(text, turn_id)

    def cancel(self, turn_id: str) -> None:
        self.session.cancel()

    def reset(self) -> None:
        self.session.reset()

    def result(self, turn_id: str) -> object:
        return self.session.result()

    def exec(self, command: str, **options: object) -> object:
        stdout, exit_code = self.session.exec(command, **options)
        return {"stdout": stdout, "exit_code": exit_code}

    def write_file(self, name: str, base64: str) -> None:
        self.session.write_file(name, b64decode(base64))

    def read_file(self, path: str) -> object:
        return {"base64": b64encode(self.session.read_file(path)).decode()}

    def list_artifacts(self, **filters: str) -> object:
        return self.session.artifacts(**filters)

    def read_artifact(self, id: str) -> object:
        return {"base64": b64encode(self.session.read_artifact(id)).decode()}

    def close(self) -> None:
        self.session.destroy()


def describe(error: Exception) -> dict[str, object]:
    if isinstance(error, Refused):
        return {
            "kind": "api",
            "message": str(error),
            "status": error.response.status_code,
            "problem_type": error.slug,
            "request_id": error.response.headers.get("x-request-id"),
        }
    is_connection = isinstance(error, NoAnswer | ConnectionError)
    return {"kind": "connection" if is_connection else "other", "message": repr(error)}


def answer(adapter: Adapter, call: str, **arguments: Any) -> dict[str, object]:
    if not hasattr(adapter, call):
        return {"unsupported": True}
    adapter.delivered.clear()
    try:
        return {"value": getattr(adapter, call)(**arguments)}
    except Exception as error:
        # If `events` fails midway, the answer also has the events up to then.
        return {"value": adapter.delivered or None, "error": describe(error)}


def main() -> None:
    url, token = os.environ["MOCK_COMPUTER_URL"], os.environ["MOCK_COMPUTER_TOKEN"]
    headers = {"Authorization": f"Bearer {token}"}
    # The mock is on this machine, so the settings for proxies and certificates don't apply.
    local = {"trust_env": False, "verify": url.startswith("https")}
    with httpx.Client(base_url=url, headers=headers, timeout=TIMEOUT, **local) as http:
        adapter = Adapter(http)
        for line in sys.stdin:
            print(json.dumps(answer(adapter, **json.loads(line))), flush=True)


if __name__ == "__main__":
    main()
