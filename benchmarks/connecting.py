"""What the check of a connection's OS user adds to a new connection."""

import socket
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial

from benchmarks.clients import request
from benchmarks.method import SHORT_ROUNDS, Row, in_turns, milliseconds_each
from benchmarks.servers import OURS, RELEASE, Contender, started

_ALLOWED_MICROSECONDS = 50
_CONNECTIONS = 100  # in each round
_REQUEST = request("GET", "/sessions")  # with `ct_local`, so the server must check the user


def _ask(connection: socket.socket) -> None:
    connection.sendall(_REQUEST)
    if not (response := connection.recv(65536)).startswith(b"HTTP/1.1 200"):
        raise RuntimeError(f"Refused: {response!r}")


def _connect_and_ask(port: int) -> None:
    with socket.create_connection(("127.0.0.1", port)) as connection:
        _ask(connection)


def connections(builds: Sequence[Contender]) -> Iterator[Row]:
    """A request on a kept-alive connection is subtracted, so that only connecting is compared."""
    with ExitStack() as stack:
        actions = {}
        for build in builds:
            port = stack.enter_context(started(build)).port
            kept = stack.enter_context(socket.create_connection(("127.0.0.1", port)))
            actions[f"new {build.name}"] = partial(_connect_and_ask, port)
            actions[f"kept {build.name}"] = partial(_ask, kept)
        trials = {
            name: partial(milliseconds_each, do, _CONNECTIONS) for name, do in actions.items()
        }
        took = in_turns(trials, SHORT_ROUNDS)
    cost = {b.name: (took[f"new {b.name}"] - took[f"kept {b.name}"]) * 1000 for b in builds}
    limit = cost[RELEASE] + _ALLOWED_MICROSECONDS if RELEASE in cost else None
    against = f"{RELEASE} plus {_ALLOWED_MICROSECONDS} µs"
    yield Row("A new connection, with its owner check", "µs", cost[OURS.name], against, limit, 1)
