"""Scenarios and readers that the tests of the data host share."""

import socket
from contextlib import contextmanager

HOLDS = "steps: [{step: before}, {hold: gate}, {step: after}]"
ASKS = "steps: [{ask: 'Which one?'}]\nresult: {summary: 'Took {{ answer }}'}"
START = "2026-01-01T00:00:00Z"


def at(time):
    """A time on the manual clock's first day."""
    return f"2026-01-01T{time}Z"


def hold(session, **fields):
    """Starts a turn that waits at the gate `gate`, and returns its events up to there."""
    session.start(HOLDS, **fields)
    return session.follow("step")


def ask(session, **fields):
    """Starts a turn that asks, and returns the question's id."""
    return session.play(ASKS, **fields)[-1]["payload"]["request_id"]


def frames(response):
    """A stream's frames as they arrive, each as its exact text without the blank line."""
    pending = b""
    for chunk in response.iter_raw():
        *whole, pending = (pending + chunk).split(b"\n\n")
        yield from (frame.decode() for frame in whole)
    assert not pending


def ids(events):
    return [event["event_id"] for event in events]


@contextmanager
def half_sent(project, line, length, first=b""):
    """A request whose handler now waits for the rest of its body. Yields a way to finish it."""
    url = project.http.base_url
    head = (
        f"{line} HTTP/1.1\r\nHost: {url.host}\r\nAuthorization: Bearer {project.token}\r\n"
        f"Content-Length: {length}\r\nExpect: 100-continue\r\nConnection: close\r\n\r\n"
    )
    with socket.create_connection((url.host, url.port), 10) as peer, peer.makefile("rb") as reply:
        peer.sendall(head.encode())
        assert reply.readline() + reply.readline() == b"HTTP/1.1 100 Continue\r\n\r\n"
        peer.sendall(first)

        def finish(rest):
            peer.sendall(rest)
            return reply.read().decode()

        yield finish
