"""Logs a lot to stdout: times, ids, every attempt with its goal, every pause and every event."""

import json
import os
import time

from session import Session
from wire import Backoff, Http


def log(message, **fields):
    now = time.time()
    stamp = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(now)) + f".{int(now % 1 * 1000):03}Z"
    print(stamp, f"[{os.getpid()}]", message, *(f"{key}={value}" for key, value in fields.items()))


class LoggedBackoff(Backoff):
    def pause(self, failure):
        log("attempt failed", attempt=self.failures + 1, error=failure)
        super().pause(failure)


class LoggedHttp(Http):
    backoff = LoggedBackoff

    def send(self, method, path, *arguments):
        began = time.monotonic()
        response = super().send(method, path, *arguments)
        took = f"{(time.monotonic() - began) * 1000:.1f}ms"
        request_id = response.getheader("X-Request-Id")
        log(f"{method} {path}", status=response.status, took=took, request_id=request_id)
        return response


class Logger(Session):
    transport = LoggedHttp

    def __init__(self):
        super().__init__()
        self.name = f"import-{os.urandom(4).hex()}"
        self.secrets = {"BILLING_KEY": os.urandom(12).hex()}

    def work(self):
        self.attach("brief.md", b"# Brief\n\nOnly this month's invoices.\n")
        for goal in (
            f"Read the brief for order {os.urandom(3).hex()}. [scenario:read-attachments]",
            "Sign in with $BILLING_KEY and fetch the invoices. [scenario:download]",
        ):
            result = self.turn(goal)
            log("turn done", summary=result["summary"], usage=json.dumps(result["usage"]))
        self.collect()
        log("job done", session=self.name)

    def send_run(self, goal):
        log("sending run", goal=goal)
        return super().send_run(goal)

    def is_new(self, event):
        if not (new := super().is_new(event)):
            log("skipping a repeat", id=event["event_id"], type=event["type"])
        return new

    def show(self, event):
        fields = {name: event[name] for name in ("event_id", "turn_id", "ts", "type")}
        log("event", **fields, payload=json.dumps(event["payload"]))

    def keep(self, artifact):
        super().keep(artifact)
        log("saved", id=artifact["id"], file=artifact["filename"], bytes=artifact["size"])
