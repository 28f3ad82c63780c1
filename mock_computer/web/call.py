"""One request, and what it addresses."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, unquote_plus

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from mock_computer.domain.problems import Problem
from mock_computer.web.errors import error_response
from mock_computer.web.hosts import host_and_port
from mock_computer.web.outcome import Handling
from mock_computer.web.reply import Reply

if TYPE_CHECKING:
    from mock_computer.domain.computer import Computer
    from mock_computer.domain.project import ProjectState
    from mock_computer.domain.sandbox import Sandbox
    from mock_computer.domain.session import Session
    from mock_computer.faults.rule import FaultRule
    from mock_computer.runtime.command import Command
    from mock_computer.runtime.machine import Machine
    from mock_computer.scenario.library import Library
    from mock_computer.scenario.playing.player import ScenarioPlayer
    from mock_computer.settings import Settings
    from mock_computer.web.asgi_connection import AsgiConnection
    from mock_computer.web.connection import Connection
    from mock_computer.web.routing import Operation

_request_ids = random.Random()  # they needn't be secret, and asking the system takes time
INSPECTOR_HEADER = "x-mock-inspector"
_SPEC_VERSION = (b"x-computer-spec-version", b"1")


@dataclass(frozen=True, slots=True)
class Services:
    machine: Machine
    library: Library
    player: ScenarioPlayer
    settings: Settings


class Call(Request):
    # Set by the operation's access check, as far as that gets.
    project: ProjectState
    sandbox: Sandbox
    computer: Computer
    agent_session: Session

    operation: Operation | None = None
    refusal: Problem | None = None
    payload: dict[str, Any] | None = None  # the JSON body
    raw_payload = b""  # that body, as it was sent
    rewind = 0  # events before a stream's cursor that a fault wants sent again
    on_command: Callable[[Command], None] | None = None  # told of the one that `exec` starts

    def __init__(self, scope: Scope, receive: Receive, send: Send, services: Services) -> None:
        super().__init__(scope, receive)
        scope["path_params"] = {}
        self.services = services
        self.machine = machine = services.machine
        self.world = machine.world
        self.id = f"req_{_request_ids.getrandbits(64):016x}"
        self.handling = Handling()
        self.connection: Connection | AsgiConnection = scope["state"]["connection"]
        head_only = scope["method"] == "HEAD"
        self.reply = Reply(send, self.connection, machine.database, head_only=head_only)
        self.reply.headers += (b"x-request-id", self.id.encode()), _SPEC_VERSION
        self.fields: dict[bytes, bytes] = dict(scope["headers"])
        self.hostname, self.port = host_and_port(self.header(b"host"))

    def header(self, name: bytes) -> str:
        """By its lower-case name. Empty when absent."""
        return self.fields.get(name, b"").decode("latin-1")

    @property
    def origin(self) -> str:
        """This server's URL, as the caller reached it."""
        return "http://{}".format(self.header(b"host") or "{}:{}".format(*self.scope["server"]))

    @property
    def bearer(self) -> str:
        scheme, _, token = self.header(b"authorization").partition(" ")
        return token.strip() if scheme.lower() == "bearer" else ""

    @cached_property
    def sent_text(self) -> str:
        """The path, the query and the strings of a JSON body, without their escapes."""
        query = unquote_plus(self.scope["query_string"].decode("latin-1"))
        return "\0".join([self.scope["path"], query, *_strings_in(self.payload)])

    @property
    def inspector_scenario(self) -> str:
        """The scenario that the inspector plays with this request. Empty for any other client."""
        return unquote(self.header(INSPECTOR_HEADER.encode()))

    @property
    def known_project(self) -> ProjectState | None:
        return self.__dict__.get("project")

    @property
    def known_sandbox(self) -> Sandbox | None:
        return self.__dict__.get("sandbox")

    @property
    def known_session(self) -> Session | None:
        return self.__dict__.get("agent_session")

    @property
    def named_session(self) -> Session | None:
        """The session that the call is about, even if its token was refused."""
        sandbox = self.known_sandbox
        if self.known_session or sandbox is None:
            return self.known_session
        return sandbox.sessions.get(self.session_name or "")

    @property
    def session_name(self) -> str | None:
        """The session that the path names, whether or not it exists."""
        return self.path_params["name"] if self.operation and self.operation.in_session else None

    def check_access(self) -> None:
        """Raises a Problem if the request may not go on. Call it after any wait."""
        assert self.operation
        self.check_project()
        self.operation.access.check(self)

    def check_project(self) -> None:
        """A reset project keeps its credentials, but a request in progress was for the old one."""
        if (project := self.known_project) and project.removed:
            raise Problem("not-found", "The project was reset or deleted during this request.")

    def check_can_arm(self, rules: Iterable[FaultRule], source: str = "This rule") -> None:
        for rule in rules:
            if rule.needs_socket and not self.reply.on_own_socket:
                raise Problem(
                    "action-not-implemented",
                    f"{source} asks for `{rule.effect}`, which cuts the connection, and an app "
                    "can't do that under another ASGI server. Use `mock-computer serve` or "
                    "`MockComputer`.",
                )

    def error_response(self, problem: Problem) -> Response:
        """In the shape that this route's errors have."""
        style = self.operation.access.errors if self.operation else "problem"
        return error_response(problem, self.id, style)


def _strings_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _strings_in(member)
