"""A user's web server, which runs beside the command that drives it."""

import asyncio
import random
import socket
from collections.abc import Callable, Mapping
from contextlib import suppress
from time import monotonic

import psutil

from mock_computer.hosting.capture import Capture
from mock_computer.hosting.errors import HostingError
from mock_computer.hosting.process import Process

GRACE_SECONDS = 10  # after SIGTERM, as in Docker
START_SECONDS = 120
_SECONDS_ON_ANOTHER_PORT = 5  # a framework may listen on a port of its own first
_POLL_SECONDS = 0.02
# Below the range from which the system picks, so that nothing takes the port before the service.
_PORTS = range(20_000, 30_000)
_ports_in_use: set[int] = set()


class Service:
    def __init__(
        self, shell_line: str, variables: Mapping[str, str], *, echo: bool = False
    ) -> None:
        self.capture = Capture(echo=echo)
        self.port = _free_port()
        self.process: Process | None = None
        self.was_killed = False  # because it did not exit after SIGTERM
        self._shell_line = shell_line
        self._variables = {**variables, "PORT": str(self.port)}

    @property
    def variables(self) -> dict[str, str]:
        """For the command that drives it."""
        return {"MOCK_COMPUTER_SERVICE_URL": f"http://127.0.0.1:{self.port}"}

    @property
    def has_exited(self) -> bool:
        """A shell that has left its server in the background has not."""
        return bool(self.process and self.process.status.done() and not self._living())

    async def start(self, seconds: float = START_SECONDS) -> None:
        """Returns once it accepts connections. Raises HostingError if it never does."""
        if problem := await self.try_start(seconds):
            raise await self.failure(problem)

    async def try_start(self, seconds: float) -> str:
        """Ends an earlier start first. Returns what went wrong, or nothing once it listens."""
        await self._end_process()
        self.process = Process(["sh", "-c", self._shell_line], self._variables, self.capture)
        began, elsewhere_since, looked = monotonic(), None, monotonic()
        while not _accepts(self.port):
            if self.has_exited:
                return f"exited with {self.process.status.result()} before it listened"
            if monotonic() - looked > 1:
                looked, ports = monotonic(), self._listening_ports()
                elsewhere_since = (elsewhere_since or looked) if ports else None
                if elsewhere_since and looked - elsewhere_since >= _SECONDS_ON_ANOTHER_PORT:
                    return (
                        f"listens on {', '.join(ports)}. It must listen on 127.0.0.1 and the port "
                        f"in the variable PORT, which was {self.port}"
                    )
            if monotonic() - began > seconds:
                return f"did not listen within {seconds:.3g} s on the port in the variable PORT"
            await asyncio.sleep(_POLL_SECONDS)
        return ""

    async def stop(self, is_busy: Callable[[], bool], seconds: float) -> None:
        """Sends SIGTERM, and waits for the exit. A busy service gets up to `seconds`."""
        processes = self._living()
        for process in processes:
            with suppress(psutil.Error):
                process.terminate()
        began = last_busy = monotonic()
        while processes := list(filter(_is_alive, processes)) or self._living():
            last_busy = monotonic() if is_busy() else last_busy
            if monotonic() > min(last_busy + GRACE_SECONDS, began + max(seconds, GRACE_SECONDS)):
                self.was_killed = True
                break
            await asyncio.sleep(_POLL_SECONDS)

    async def close(self) -> None:
        await self._end_process()
        _ports_in_use.discard(self.port)

    async def failure(self, what: str) -> HostingError:
        await self._end_process()
        output = self.capture.tail.rstrip()
        told = f"Its last output:\n{output}" if output else "It printed nothing."
        return HostingError(f"The service {what}. {told}", 2)

    async def _end_process(self) -> None:
        if process := self.process:
            self.process = None
            await process.close()

    def _living(self) -> list[psutil.Process]:
        return list(filter(_is_alive, self.process.family())) if self.process else []

    def _listening_ports(self) -> list[str]:
        addresses = set()
        for process in self._living():
            with suppress(psutil.Error):
                sockets = process.net_connections("tcp")
                addresses |= {s.laddr for s in sockets if s.status == psutil.CONN_LISTEN}
        return sorted(f"{address[0]} port {address[1]}" for address in addresses if address)


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def _accepts(port: int) -> bool:
    with socket.socket() as probe:
        probe.settimeout(0.1)
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _free_port() -> int:
    for port in random.sample(_PORTS, 100):
        with suppress(OSError), socket.socket() as probe:
            probe.bind(("127.0.0.1", port))
            if port not in _ports_in_use:
                _ports_in_use.add(port)
                return port
    raise HostingError(f"No port from {_PORTS[0]} to {_PORTS[-1]} is free for the service.", 2)
