"""`mock-computer demo`: a question and a lost `run` response, as a client sees them.

Then `explore` finds what that lost response costs a client which doesn't look first.
"""

import json
import sys
from collections.abc import Iterator
from typing import Any

import httpx

from mock_computer.explore.engine import explore
from mock_computer.explore.options import ExploreOptions
from mock_computer.explore.planning.selection import Selection
from mock_computer.findings import audit_report
from mock_computer.history.timeline import event_gist
from mock_computer.reports.terminal import Terminal
from mock_computer.testing.client import MockComputer
from mock_computer.wording import counted

_AGENT = "/v1/sessions/demo/agent"


def show_a_careful_client() -> None:
    with MockComputer() as server:
        project = server.project()
        http = project.http
        print(f"A mock Computer is listening on {server.url}.\n")
        _send(http, "POST", "/sessions", {"name": "demo"})

        print("\nWe arm a fault: the next `run` takes effect, and its response is lost.")
        project.fault("agent.run", "lose_response")
        try:
            _send(http, "POST", f"{_AGENT}/run", {"goal": "Write the report [scenario:question]"})
        except httpx.TransportError as error:
            print(f"< {type(error).__name__}: {error}")

        print("\nSending it again could do the work twice. A correct client looks first.")
        turns = _send(http, "GET", f"{_AGENT}/turns")["turns"]
        print(f"\nIt finds {counted(len(turns), 'turn')}, so it follows the events.")
        for event in _events(http):
            print(f"< event {event['event_id']:<3}{event['type']:<16}{event_gist(event)}".rstrip())
            if event["type"] == "needs_input":
                answer = {"request_id": event["payload"]["request_id"], "answer": "Q2"}
                _send(http, "POST", f"{_AGENT}/answer", answer)

        print(f"\n{audit_report(project.audit(), len(project.journal()))}")


async def explore_a_careless_client() -> int:
    print("\nAnd a client that just sends it again? `explore` finds that, without assertions.")
    sys.stdout.flush()
    command = [sys.executable, "-m", "mock_computer.explore.demo_client"]
    options = ExploreOptions(command, selection=Selection(["agent.run"], ["network"]))
    status = await explore(options, Terminal())
    print("\nNext: `mock-computer serve`, or `mock-computer explore -- YOUR PROGRAM`.")
    return status


def _send(http: httpx.Client, method: str, path: str, body: object = None) -> Any:
    print(f"> {method} {path} {json.dumps(body) if body else ''}".rstrip())
    response = http.request(method, path, json=body).raise_for_status()
    print(f"< {response.status_code} {response.reason_phrase}")
    return response.json()


def _events(http: httpx.Client) -> Iterator[dict[str, Any]]:
    print(f"> GET {_AGENT}/events")
    with http.stream("GET", f"{_AGENT}/events") as response:
        for line in response.iter_lines():
            if line.startswith("data: "):
                yield json.loads(line.removeprefix("data: "))
