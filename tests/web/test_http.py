"""HTTP itself: tunnels, refusals ahead of a body, and the headers that any server sends."""

import http.client
import socket
import time
from email.utils import parsedate_to_datetime

import httpx
import pytest

from tests.support import Session, bearer
from tests.support.sdk import Sdk, raw_request
from tests.support.wire import raw


def tunnel(project, host, port=None):
    own = httpx.URL(project.url)
    connection = http.client.HTTPConnection(own.host, own.port, timeout=10)
    connection.set_tunnel(host, port or own.port)
    return connection


def answer_on(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    response.read()
    return response


@pytest.mark.parametrize(
    ("host", "port"),
    [("pine.localhost", None), ("API.pine.lvh.me.", 80), ("127.0.0.1", None), ("localhost", None)],
)
def test_a_tunnel_to_an_own_name_carries_one_request_after_another(project, host, port):
    connection = tunnel(project, host, port)
    for status in (201, 409):
        connection.request("POST", "/sessions", '{"name": "a"}', bearer(project.token))
        response = connection.getresponse()
        assert (response.status, response.will_close) == (status, False), response.read()
        response.read()
    connection.close()
    assert [entry["status"] for entry in project.journal()] == [201, 409]


def test_the_host_in_a_tunnel_selects_the_sandbox_and_a_fault_cuts_it(project):
    computer = Sdk(project).create()
    connection = tunnel(project, httpx.URL(computer.sandbox.url).host)
    connection.request("GET", "/sessions", headers=bearer(project.token))
    refusal = connection.getresponse()
    assert (refusal.status, b"unauthorized" in refusal.read()) == (401, True)
    project.fault("sessions.list", "lose_response")
    connection.request("GET", "/sessions", headers=bearer(computer.token))
    with pytest.raises(ConnectionError):
        connection.getresponse()


def test_a_request_may_come_in_the_same_packet_as_its_connect(server):
    inner = b"GET /__mock/health HTTP/1.1\r\nHost: pine.localhost\r\nConnection: close\r\n\r\n"
    answers = raw(server.url, b"CONNECT pine.localhost:80 HTTP/1.1\r\n\r\n" + inner)
    assert answers.count(b"HTTP/1.1 200 ") == 2
    assert b'"status":"ok"' in answers


@pytest.mark.parametrize(
    "target", ["elsewhere.invalid:80", "pine.lvh.me.invalid:80", "pine.lvh.me:443"]
)
def test_any_other_tunnel_is_refused_and_what_follows_is_not_read(project, target):
    inner = f"GET /sessions HTTP/1.1\r\nHost: localhost\r\nX-Pine-Auth: {project.token}\r\n\r\n"
    answer = raw(project.url, f"CONNECT {target} HTTP/1.1\r\n\r\n{inner}".encode())
    assert answer.startswith(b"HTTP/1.1 403 ")
    assert (answer.count(b"HTTP/1.1 "), b"NO_PROXY" in answer) == (1, True)
    assert project.journal() == []


def test_a_foreign_host_inside_a_tunnel_is_refused(project):
    connection = tunnel(project, "pine.localhost")
    connection.request("GET", "/__mock/health", headers={"Host": "elsewhere.invalid"})
    refusal = connection.getresponse()
    assert (refusal.status, b"never forwards" in refusal.read()) == (403, True)
    connection.close()


def upload(session, token, size):
    return raw_request(
        session.project,
        f"PUT {session.v1}/files?path=a HTTP/1.1\nHost: localhost\nX-Pine-Auth: {token}\n"
        f"Expect: 100-continue\nContent-Length: {size}",
    )


@pytest.mark.parametrize("refused_by", ["token", "size", "fault"])
def test_a_refusal_ahead_of_the_body_ends_the_connection(session, refused_by):
    if refused_by == "fault":
        session.project.fault("files.write", "error", status=503)
    token = "ct_wrong" if refused_by == "token" else session.token
    with upload(session, token, 2**40 if refused_by == "size" else 5) as connection:
        refusal = answer_on(connection)
        assert refusal.status == {"token": 401, "size": 413, "fault": 503}[refused_by]
        assert refusal.headers.get_all("connection") == ["close"]
        assert connection.recv(1) == b""


def test_a_client_that_sends_its_body_all_the_same_can_read_the_refusal(session):
    size = 20 * 2**20
    with upload(session, "ct_wrong", size) as connection:
        connection.recv(1, socket.MSG_PEEK)
        connection.sendall(bytes(size))
        assert answer_on(connection).status == 401


def test_an_upload_that_was_let_in_keeps_its_connection(session):
    with upload(session, session.token, 5) as connection:
        assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(b"hello")
        assert not answer_on(connection).will_close
        connection.sendall(b"GET /__mock/health HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert answer_on(connection).status == 200


def test_every_kind_of_answer_has_the_real_date(project):
    before, session = int(time.time()), Session(project)
    project.fault("sessions.list", "error", status=502)
    paths = ("/sessions", "/sessions", "/nothing", "/__mock/health", "/__mock/ui")
    dates = [project.http.get(path).headers["date"] for path in paths]
    session.run()
    with session.stream() as events:
        dates.append(events.response.headers["date"])
    with raw_request(project, "\x16 no HTTP") as connection:
        dates.append(answer_on(connection).headers["date"])
    assert all(before <= parsedate_to_datetime(date).timestamp() <= time.time() for date in dates)


@pytest.mark.parametrize(
    "route",
    [
        "GET /sessions",
        "POST /v1/control-token",
        "POST /computer-sandboxes",
        "GET /storage/v1/b/a/o",
    ],
)
def test_a_401_names_its_scheme(http, route):
    refusal = http.request(*route.split(), headers=bearer("wrong"))
    assert (refusal.status_code, refusal.headers["www-authenticate"]) == (401, "Bearer")


def test_an_injected_401_does_too_and_other_answers_do_not(project):
    project.fault("sessions.list", "error", status=401)
    assert project.http.get("/sessions").headers["www-authenticate"] == "Bearer"
    assert "www-authenticate" not in project.http.get("/sessions").headers
