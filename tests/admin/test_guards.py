import re
from urllib.parse import urlsplit

import httpx
import pytest

from mock_computer import MockComputer
from tests.support import Session, bearer, ok, problem, serving
from tests.support.wire import raw

PAGE = "http://localhost:5173"


@pytest.fixture(scope="module")
def keyed():
    with MockComputer(api_key="pk_chosen") as server, httpx.Client(base_url=server.url) as http:
        yield http


@pytest.mark.parametrize(
    "host", ["localhost", "LOCALHOST:1", "127.0.0.2:1", "[::1]:1", "a.b.localhost.", "api.lvh.me:1"]
)
def test_local_hosts_are_served(http, host):
    ok(http.get("/sessions", headers={"Host": host}))


@pytest.mark.parametrize(
    "host",
    ["example.com", "localhost.example.com", "evillvh.me", "127.0.0.1.example.com", "10.0.0.1"],
)
@pytest.mark.parametrize("path", ["/sessions", "/__mock/projects"])
def test_other_hosts_are_refused_without_a_key(http, host, path):
    assert "--api-key" in problem(http.get(path, headers={"Host": host}), 403, "forbidden")


@pytest.mark.parametrize("origin", [PAGE, "null", "http://127.0.0.1", "https://example.com"])
def test_a_foreign_page_cannot_reach_the_shell(session, origin):
    body, headers = {"command": "touch reached"}, {"Origin": origin}
    refusal = session.http.post(f"{session.root}/exec", json=body, headers=headers)
    assert "--allow-origin" in problem(refusal, 403, "forbidden")
    assert "access-control-allow-origin" not in refusal.headers
    assert "reached" not in session.sh("ls")


def test_the_servers_own_pages_pass(project):
    ok(project.http.get("/sessions", headers={"Origin": project.url}))


def test_an_allowed_origin_gets_cors_headers_and_others_stay_out():
    with MockComputer(allow_origin=PAGE) as server:
        http = server.project().http
        asking = {"Access-Control-Request-Method": "PATCH", "Access-Control-Request-Headers": "x-a"}
        granted = http.options("/sessions", headers={"Origin": PAGE, **asking})
        assert granted.status_code == 204
        assert granted.headers["access-control-allow-methods"] == "PATCH"
        assert granted.headers["access-control-allow-headers"] == "x-a"
        for response in (granted, http.get("/sessions/none", headers={"Origin": PAGE})):
            assert response.headers["access-control-allow-origin"] == PAGE
        problem(
            http.options("/sessions", headers={"Origin": f"{PAGE}0", **asking}), 403, "forbidden"
        )


def test_with_a_key_the_admin_api_needs_it(keyed):
    ok(keyed.get("/__mock/health"))
    for headers in ({}, bearer("pk_local"), bearer("pk_chose"), {"Authorization": b"Bearer \xe9"}):
        problem(keyed.get("/__mock/projects", headers=headers), 401, "unauthorized")
    problem(keyed.get("/__mock/projects/nobody"), 401, "unauthorized")
    ok(keyed.get("/__mock/projects", headers=bearer("pk_chosen")))


def test_with_a_key_the_well_known_credentials_fail(keyed):
    problem(keyed.get("/sessions", headers=bearer("ct_local")), 401, "unauthorized")
    problem(keyed.post("/v1/control-token", headers=bearer("pk_local")), 401, "unauthorized")
    ok(keyed.post("/v1/control-token", headers=bearer("pk_chosen")))
    default = ok(keyed.get("/__mock/projects/default", headers=bearer("pk_chosen")))
    ok(keyed.get("/sessions", headers=bearer(default["computer"]["token"])))


def test_with_a_key_any_host_is_served_but_still_no_foreign_origin(keyed):
    ok(keyed.get("/__mock/health", headers={"Host": "mock:7463"}))
    problem(keyed.get("/__mock/health", headers={"Origin": PAGE}), 403, "forbidden")


def test_beyond_loopback_a_key_is_made_up_and_printed():
    with serving("--host", "0.0.0.0") as server:
        key = re.search(r"pk_\w+", server.stdout.readline())[0]
        projects = f"http://127.0.0.1:{urlsplit(server.url).port}/__mock/projects"
        problem(httpx.get(projects), 401, "unauthorized")
        ok(httpx.get(projects, headers=bearer(key)))


def test_no_shell_refuses_exec_and_fails_shell_steps():
    with MockComputer(no_shell=True) as server:
        session = Session(server.project())
        refusal = session.http.post(f"{session.root}/exec", json={"command": "true"})
        problem(refusal, 403, "feature-disabled")
        result = session.play("steps: [{shell: 'true'}]")[-1]["payload"]
        assert (result["status"], "--no-shell" in result["summary"]) == ("failed", True)


def test_what_is_not_http_gets_a_problem_document(server):
    assert b"/errors/malformed-request" in raw(server.url, b"\x16\x03\x01 hello")


def test_an_offer_of_h2c_is_declined_and_the_body_is_kept(server, project):
    head = f"POST /sessions HTTP/1.1\r\nHost: localhost\r\nX-Pine-Auth: {project.token}\r\n"
    offer = "Connection: Upgrade, HTTP2-Settings, close\r\nUpgrade: h2c\r\nHTTP2-Settings: AA\r\n"
    answer = raw(server.url, f'{head}{offer}Content-Length: 15\r\n\r\n{{"name":"java"}}'.encode())
    assert answer.startswith(b"HTTP/1.1 201")
    assert b'"name":"java"' in answer


@pytest.mark.parametrize("path", ["/__mock/health", "/sessions", "/sessions/none", "/"])
def test_head_gets_the_headers_of_get(http, path):
    head, get = http.head(path, timeout=5), http.get(path)
    assert (head.status_code, head.content) == (get.status_code, b"")
    assert head.headers["content-length"] == get.headers["content-length"]


def test_a_compressed_body_is_refused_as_such(http):
    refusal = http.post("/sessions", content=b"\x1f\x8b", headers={"Content-Encoding": "gzip"})
    assert "`Content-Encoding`" in problem(refusal, 400, "malformed-request")


def test_an_api_key_on_the_data_host_is_told_what_it_is_for(project):
    refusal = project.http.get("/sessions", headers=bearer(project.api_key))
    assert "API keys work only on the portal" in problem(refusal, 401, "unauthorized")


def test_a_call_with_credentials_may_read_the_answer_and_each_header():
    with MockComputer(allow_origin=PAGE) as server:
        http = server.project().http
        asking = {"Origin": PAGE, "Access-Control-Request-Method": "GET"}
        granted, answer = http.options("/", headers=asking), http.get("/", headers={"Origin": PAGE})
    for response in (granted, answer):
        assert response.headers["access-control-allow-credentials"] == "true"
    exposed = answer.headers["access-control-expose-headers"].split(", ")
    assert {"x-request-id", "content-type", "date"} <= set(exposed)
