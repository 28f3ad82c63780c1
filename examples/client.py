"""A small client for one session on `/v1`. It stays correct when any request or stream breaks."""

import json
import time
from collections.abc import Callable, Collection, Generator
from contextlib import closing, suppress
from itertools import count
from pathlib import Path
from typing import Any

import httpx

Event = dict[str, Any]
# Streams send a keep-alive every 20 s, so a longer silence means a dead connection.
TIMEOUT = httpx.Timeout(45)


class NoAnswer(Exception):
    """The request may or may not have taken effect."""

    def __init__(self, retry_after: float = 0) -> None:
        self.retry_after = retry_after


class Refused(Exception):
    """The request had no effect."""

    def __init__(self, response: httpx.Response) -> None:
        super().__init__(f"{response.status_code} {response.text}")
        self.response = response
        self.slug = ""
        if response.headers.get("content-type") == "application/problem+json":
            self.slug = response.json()["type"].removeprefix("/errors/")


def back_off(failures: int, at_least: float = 0) -> None:
    if failures > 8:
        raise ConnectionError("The Computer keeps failing.")
    time.sleep(max(0.01 * 2**failures, at_least))


def read_stream(response: httpx.Response) -> Generator[Event]:
    """The events of one response, until it ends or breaks."""
    with closing(response), suppress(httpx.TransportError):
        data = ""
        for line in response.iter_lines():
            if line.startswith("data:"):
                data += line.removeprefix("data:")
            elif data and not line:  # only the blank line proves that an event is whole
                yield json.loads(data)
                data = ""


class Session:
    """`apply` gets each of the agent's events once, in order. Nobody else may use `name`."""

    patience: float = 2  # seconds, for any answer but a stream

    def __init__(self, http: httpx.Client, name: str, apply: Callable[[Event], object]) -> None:
        self.http, self.name, self.apply = http, name, apply
        self.root = f"/v1/sessions/{name}"
        # A real application keeps these three in its database.
        self.cursor = 0
        self.turns = 0
        self.saved: set[str] = set()

    def create(self) -> None:
        self.retry("POST", "/sessions", {"name": self.name}, done_if=["session-name-taken"])

    def destroy(self) -> None:
        try:
            self.retry("DELETE", f"/sessions/{self.name}")
        except Refused as refusal:
            if refusal.slug not in ("session-not-found", "sandbox-not-found"):
                raise

    def run(self, goal: str, **options: object) -> None:
        """The same goal sent twice is two turns. So after a failure, it lists the turns first."""
        for failures in count(1):
            try:
                self.send("POST", f"{self.root}/agent/run", {"goal": goal, **options})
                break
            except NoAnswer as silence:
                back_off(failures, silence.retry_after)
                if len(self.retry("GET", f"{self.root}/agent/turns").json()["turns"]) > self.turns:
                    break
        self.turns += 1

    def answer(self, question: Event, text: str) -> None:
        """Safe to repeat, since it names its question."""
        body = {"request_id": question["payload"]["request_id"], "answer": text}
        body["expected_turn_id"] = question["turn_id"]
        closed = ["no-pending-request", "no-active-task"]
        self.retry("POST", f"{self.root}/agent/answer", body, done_if=closed)

    def steer(self, text: str, turn_id: str) -> None:
        """Sent only once, because the agent would get a repeat twice."""
        self.send("POST", f"{self.root}/agent/steer", {"text": text, "expected_turn_id": turn_id})

    def cancel(self) -> None:
        self.retry("POST", f"{self.root}/agent/cancel", done_if=["no-active-task"])

    def reset(self) -> None:
        self.retry("POST", f"{self.root}/agent/reset")

    def result(self) -> Any:
        return self.retry("GET", f"{self.root}/agent/result").json()

    def next_stop(self, types: Collection[str] = ("needs_input", "result")) -> Event:
        """Applies events up to the next one of these types, and returns that one."""
        cursor, failures = self.cursor, 0
        while True:
            with closing(self.events(cursor)) as events:
                for event in filter(self.is_new, events):
                    self.apply(event)  # in one transaction with the next line
                    self.cursor, failures = event["event_id"], 0
                    if event["type"] in types:
                        return event
            back_off(failures := failures + 1)
            cursor = self.resume_from()

    def is_new(self, event: Event) -> bool:
        return int(event["event_id"]) > self.cursor

    def resume_from(self) -> int:
        return self.cursor

    def events(self, cursor: int) -> Generator[Event]:
        """One subscription, until it ends or breaks."""
        headers = {"Last-Event-ID": str(cursor)} if cursor else {}
        response = self.retry("GET", f"{self.root}/agent/events", headers=headers, stream=True)
        yield from read_stream(response)

    def exec(self, command: str, **options: object) -> tuple[str, int | None]:
        """Returns the output and the exit code. Sent only once, because a repeat would run too."""
        body, output = {"command": command, **options}, ""
        response = self.send("POST", f"/sessions/{self.name}/exec", body, stream=True)
        for event in read_stream(response):
            if event["type"] == "stdout":
                output += event["text"] + "\n"
            elif event["type"] == "execution_complete":
                return output, 0
            elif event["type"] == "error":
                code = event["error"]["evalue"]  # not a number after a timeout
                return output, int(code) if code.isdigit() else None
        raise NoAnswer

    def write_file(self, name: str, content: bytes) -> None:
        self.retry("PUT", f"{self.root}/files", params={"path": name}, content=content)

    def read_file(self, path: str) -> bytes:
        return self.retry("GET", f"{self.root}/files", params={"path": path}).content

    def artifacts(self, **filters: str) -> Any:
        return self.retry("GET", f"{self.root}/artifacts", params=filters).json()["artifacts"]

    def read_artifact(self, artifact_id: str) -> bytes:
        return self.retry("GET", f"{self.root}/artifacts/{artifact_id}").content

    def collect(self, folder: Path) -> None:
        """Saves the agent's outputs and the browser's downloads. Call it again for late ones."""
        for artifact in self.artifacts():
            if artifact["created_by"] != "upload" and artifact["id"] not in self.saved:
                content = self.read_artifact(artifact["id"])
                home = folder / artifact["id"]  # two artifacts can have one name
                home.mkdir(exist_ok=True)
                (home / Path(artifact["filename"]).name).write_bytes(content)
                self.saved.add(artifact["id"])

    def retry(
        self,
        method: str,
        path: str,
        body: object = None,
        done_if: Collection[str] = (),
        **options: Any,
    ) -> httpx.Response:
        """For what is safe to repeat. `done_if` names the refusals that a repeat would get."""
        failures = 0
        while True:
            try:
                return self.send(method, path, body, **options)
            except NoAnswer as silence:
                back_off(failures := failures + 1, silence.retry_after)
            except Refused as refusal:
                if failures and refusal.slug in done_if:
                    return refusal.response
                raise

    def send(
        self, method: str, path: str, body: object = None, stream: bool = False, **options: Any
    ) -> httpx.Response:
        timeout = self.http.timeout if stream else self.patience
        request = self.http.build_request(method, path, json=body, timeout=timeout, **options)
        try:
            response = self.http.send(request, stream=stream)
            if response.is_success:
                return response
            response.read()
        except httpx.TransportError as error:
            raise NoAnswer from error
        if response.is_server_error or response.status_code in (408, 429):
            raise NoAnswer(float(response.headers.get("retry-after", 0)))
        raise Refused(response)
