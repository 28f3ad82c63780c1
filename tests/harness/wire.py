"""What a client at the far end of the socket gets."""

import json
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


def raw_request(project, method, path, body=None):
    """A socket on which the request has been sent."""
    address, content = urlsplit(project.url), "" if body is None else json.dumps(body)
    connection = socket.create_connection((address.hostname, address.port), timeout=10)
    connection.sendall(
        f"{method} {path} HTTP/1.1\r\nHost: {address.netloc}\r\n"
        f"Authorization: Bearer {project.token}\r\nContent-Length: {len(content)}\r\n\r\n"
        f"{content}".encode()
    )
    return connection


def fired(project):
    return [rule["fired"] for rule in ok(admin(project, "GET", "/faults"))["faults"]]


def turns(session):
    return ok(session.get("/turns"))["turns"]
