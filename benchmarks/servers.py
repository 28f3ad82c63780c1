"""Starting each contender as a process of its own, on loopback."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import psutil

from benchmarks.clients import Client

HERE = Path(__file__).parent
REPLAYED = 20_000
RELEASE = "the release"
_NPM_PATH = os.pathsep.join([str(HERE / "node_modules" / ".bin"), os.environ["PATH"]])
_ANSWER = {"application/json": {"example": {"state": "idle"}}}
_FILES = {
    "prism.json": {
        "openapi": "3.0.0",
        "info": {"title": "status", "version": "1"},
        "paths": {
            "/status": {"get": {"responses": {"200": {"description": "", "content": _ANSWER}}}}
        },
    },
    "mappings/status.json": {
        "request": {"method": "GET", "url": "/status"},
        "response": {"status": 200, "jsonBody": {"state": "idle"}},
    },
    "aimock.json": {
        "fixtures": [{"match": {"userMessage": "replay"}, "response": {"content": "x" * REPLAYED}}]
    },
}


@dataclass(frozen=True)
class Contender:
    name: str
    program: str | None  # None when it isn't installed
    arguments: Callable[[int], list[object]]
    probe: str = "/status"
    checkout: Path = HERE.parent

    @property
    def environment(self) -> dict[str, str]:
        # An installed package has its bytecode, which the first, uncounted start writes.
        return os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPATH": str(self.checkout)}

    def with_flags(self, *flags: object) -> "Contender":
        return replace(self, arguments=lambda port: [*self.arguments(port), *flags])


def _npm(program: str) -> str | None:
    return shutil.which(program, path=_NPM_PATH)


def _baseline(name: str, kind: str, probe: str) -> Contender:
    return Contender(name, sys.executable, lambda port: [HERE / "baselines.py", kind, port], probe)


OURS = Contender(
    "mock-computer",
    sys.executable,
    lambda port: ["-m", "mock_computer", "serve", "--quiet", "--port", port],
    "/__mock/health",
)
BASELINE = _baseline("baseline", "route", "/status")
SSE_STARLETTE = _baseline("sse-starlette", "stream", "/events?count=0&size=0")
WIREMOCK = Contender(
    "WireMock",
    _npm("wiremock"),
    lambda port: ["--port", port, "--bind-address", "127.0.0.1", "--root-dir", "."],
)
PRISM = Contender(
    "Prism", _npm("prism"), lambda port: ["mock", "-v", "silent", "-p", port, "prism.json"]
)
OURS_LOGGING = replace(
    OURS, name="logging", arguments=lambda port: ["-m", "mock_computer", "serve", "--port", port]
)
PRISM_LOGGING = replace(
    PRISM, name="Prism, logging", arguments=lambda port: ["mock", "-p", port, "prism.json"]
)
AIMOCK = Contender(
    "aimock",
    _npm("llmock"),
    lambda port: ["-p", port, "-f", "aimock.json", "-c", 1, "--log-level", "silent"],
    "/health",
)


@dataclass(frozen=True)
class Started:
    port: int
    process: psutil.Process
    seconds_to_answer: float

    def memory(self) -> int:
        family = [self.process, *self.process.children(recursive=True)]
        return sum(process.memory_info().rss for process in family)


@contextmanager
def started(contender: Contender) -> Iterator[Started]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        for name, content in _FILES.items():
            Path(folder, name).parent.mkdir(exist_ok=True)
            Path(folder, name).write_text(json.dumps(content))
        command = [str(word) for word in (contender.program, *contender.arguments(port))]
        began = time.perf_counter()
        process = subprocess.Popen(
            command,
            cwd=folder,
            env=contender.environment,
            stdout=subprocess.DEVNULL,
            process_group=0,
        )
        try:
            while not _answers(port, contender.probe):
                if process.poll() is not None or time.perf_counter() - began > 60:
                    raise SystemExit(f"{contender.name} didn't start.")
                time.sleep(0.005)
            yield Started(port, psutil.Process(process.pid), time.perf_counter() - began)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)
            process.wait()


def _answers(port: int, path: str) -> bool:
    try:
        with Client(port) as client:
            client.call("GET", path)
    except OSError:
        return False
    return True
