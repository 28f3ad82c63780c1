"""What a client at the far end of the socket gets."""

import json
import re
import select
import shutil
import socket
import subprocess
from urllib.parse import urlsplit

import pytest

from tests.support import admin, ok


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} isn't installed")


def curl(project, path, *flags):
    command = ["curl", "-q", "-sN", "--noproxy", "*", "--max-time", "20", *flags]
    command += ["-H", f"Authorization: Bearer {project.token}", project.url + path]
    return subprocess.run(command, capture_output=True, text=True)


def _encoded(project, method, path, body=None, connection="keep-alive"):
    content = "" if body is None else json.dumps(body)
    return (
        f"{method} {path} HTTP/1.1\r\nHost: {urlsplit(project.url).netloc}\r\n"
        f"Authorization: Bearer {project.token}\r\nConnection: {connection}\r\n"
        f"Content-Length: {len(content)}\r\n\r\n{content}"
    ).encode()


def _connect(url):
    address = urlsplit(url)
    return socket.create_connection((address.hostname, address.port), timeout=10)


def raw(url, request):
    """All that the server sends for these bytes, until it closes the connection."""
    with _connect(url) as connection, connection.makefile("rb") as answers:
        connection.sendall(request)
        return answers.read()


def raw_request(project, method, path, body=None):
    """A socket on which the request has been sent."""
    connection = _connect(project.url)
    connection.sendall(_encoded(project, method, path, body))
    return connection


def assert_silent(connection):
    """Nothing more arrives for a while. A slow machine can't make this fail."""
    assert select.select([connection], [], [], 0.2)[0] == [], connection.recv(65536)


def leave_unanswered(project, operation, method, path, body=None):
    """Hangs up on a request that the server has taken, and hasn't answered."""
    count = len(project.journal(operation=operation)) + 1
    with raw_request(project, method, path, body) as connection:
        assert len(project.journal(operation=operation, count=count, timeout=30)) == count
        assert_silent(connection)


def back_to_back(project, first, second):
    """The statuses of two requests on one connection. Each is a method and a path.

    They go in one write, so the second starts the moment that the first has its answer.
    """
    requests = _encoded(project, *first) + _encoded(project, *second, connection="close")
    return [int(status) for status in re.findall(rb"HTTP/1\.1 (\d+)", raw(project.url, requests))]


def fired(project):
    return [rule["fired"] for rule in ok(admin(project, "GET", "/faults"))["faults"]]


def turns(session):
    return ok(session.get("/turns"))["turns"]
