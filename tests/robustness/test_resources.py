"""Big things stream, too big things are refused, and nothing stays behind. Each is a measure of a
real server process."""

import io
import socket
import zipfile
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest

from mock_computer import MockComputer
from tests.support import Session, eventually, ok, problem, serving

MIB = 1024 * 1024
SLACK = 24 * MIB


class Watched:
    def __init__(self, process, server, temporary):
        self.process, self.server, self.temporary = psutil.Process(process.pid), server, temporary

    def files(self):
        return sorted(str(path) for path in self.temporary.rglob("*"))

    def peak(self):
        status = Path(f"/proc/{self.process.pid}/status")
        if not status.exists():
            return self.process.memory_info().rss
        return int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024

    @contextmanager
    def flat_memory(self):
        before = self.peak()
        yield
        assert self.peak() - before < SLACK


@pytest.fixture
def watched(tmp_path):
    with serving("--quiet", env={"TMPDIR": str(tmp_path)}) as process:
        with MockComputer.connect(process.url) as server:
            yield Watched(process, server, tmp_path)
        process.terminate()
        assert "Traceback" not in process.stdout.read() + process.stderr.read()


@pytest.fixture
def session(watched):
    return Session(watched.server.project())


def megabytes(count, extra=0):
    yield from (b"x" * MIB for _ in range(count))
    yield b"x" * extra


@contextmanager
def unread(session, request_line, fields="", body=""):
    """A client that sends a request and reads only the status."""
    address = ("127.0.0.1", urlsplit(session.project.url).port)
    with socket.create_connection(address, timeout=30) as client:
        fields = fields or f"Content-Length: {len(body)}\r\n"
        head = f"{request_line} HTTP/1.1\r\nHost: localhost\r\nX-Pine-Auth: {session.project.token}"
        client.sendall(f"{head}\r\n{fields}\r\n{body}".encode())
        yield int(client.recv(12)[9:])


LIMITS = [
    ("POST", "/agent/run", 1, "payload-too-large"),
    ("PUT", "/files?path=big", 64, "payload-too-large"),
    ("POST", "/artifacts?filename=big", 100, "artifact-too-large"),
]


def test_a_body_past_its_limit_is_refused_and_leaves_no_file(watched, session):
    before = watched.files()
    with watched.flat_memory():
        for method, path, limit, slug in LIMITS:
            announced = f"Content-Length: {limit * MIB + 1}\r\n"
            with unread(session, f"{method} {session.v1}{path}", announced) as status:
                assert status == 413  # before a byte of it is sent
            unannounced = session.http.request(
                method, session.v1 + path, content=megabytes(limit, 1)
            )
            problem(unannounced, 413, slug)
    assert watched.files() == before


def test_files_at_their_limits_stream_in_and_out(watched, session):
    with watched.flat_memory():
        attached = ok(session.http.put(f"{session.v1}/files?path=big", content=megabytes(64)))
        stored = ok(session.http.post(f"{session.v1}/artifacts?filename=a", content=megabytes(100)))
        assert (attached["size"], stored["size"]) == (64 * MIB, 100 * MIB)
        for path, size in (("files?path=attachments/big", 64), (f"artifacts/{stored['id']}", 100)):
            with session.http.stream("GET", f"{session.v1}/{path}") as response:
                assert sum(map(len, response.iter_raw())) == size * MIB
        archive = zipfile.ZipFile(
            io.BytesIO(session.http.get(f"{session.v1}/artifacts/zip").content)
        )
        assert (archive.testzip(), archive.getinfo("a").file_size) == (None, 100 * MIB)


def test_readers_that_do_not_read_neither_grow_the_server_nor_block_others(watched, session):
    stored = ok(session.http.post(f"{session.v1}/artifacts?filename=a", content=megabytes(100)))
    session.start(
        "steps: [{repeat: 200, steps: [{reasoning: '{{ context }}'}]}]", context="x" * 200_000
    )
    session.project.advance(0)
    with (
        watched.flat_memory(),
        unread(session, f"GET {session.v1}/artifacts/{stored['id']}") as download,
        unread(session, f"GET {session.agent}/events") as events,
        unread(session, f"POST {session.root}/exec", body='{"command": "yes"}') as output,
    ):
        assert download == events == output == 200
        for _ in range(500):  # not the status, whose large context the history would keep
            ok(session.http.get(session.root))


def test_a_command_that_prints_without_end_does_not_grow_the_server(watched, session):
    body = {"command": "yes $(printf %0999d 0)"}
    with (
        watched.flat_memory(),
        session.http.stream("POST", f"{session.root}/exec", json=body) as out,
    ):
        received = 0
        for chunk in out.iter_raw():
            if (received := received + len(chunk)) > 100 * MIB:
                break
        assert ok(session.http.get(session.root))["session"]["name"] == "main"


@pytest.mark.slow
def test_a_thousand_projects_leave_nothing_behind(watched):
    def cycle(count):
        for number in range(count):
            project = watched.server.project()
            session = Session(project)
            session.run("[scenario:long-running]", secrets={"KEY": "hunter2"})
            if number % 50 == 0:
                session.sh("sleep 300 &")
            project.delete()

    def census():
        return watched.process.num_fds(), watched.process.children(recursive=True), watched.files()

    cycle(400)  # fills the caches, the kept histories and what awaits the garbage collector
    eventually(lambda: not watched.process.children())
    descriptors, _, files = census()
    memory = watched.process.memory_info().rss
    cycle(1000)
    eventually(lambda: census()[0] <= descriptors and census()[1:] == ([], files))
    assert watched.process.memory_info().rss - memory < 4 * MIB


@pytest.mark.slow
@pytest.mark.parametrize("ended", ["project", "session", "scenario"])
def test_large_things_that_have_ended_stay_within_the_bound(watched, session, ended):
    session.play("{}")
    before, text = watched.peak(), "x" * 900_000
    for number in range(100):
        project = session.project if ended == "session" else watched.server.project()
        made = Session(project, f"s{number}")
        if ended == "scenario":
            project.add_scenario("large", f"description: {text}")
        else:
            made.run(text)
        ok(made.http.delete(made.root)) if ended == "session" else project.delete()
    assert watched.peak() - before < 64 * MIB + SLACK
