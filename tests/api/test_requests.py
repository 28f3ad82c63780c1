"""What holds for every request to the data host: tokens, problems and bodies."""

import json
import re

import pytest

from tests.support import Session, bearer, ok, problem
from tests.support.data_host import half_sent, hold
from tests.support.wire import raw

V1 = "/v1/sessions/main"
COMPUTER_ONLY = [
    "POST /sessions",
    "GET /sessions",
    "DELETE /sessions/main",
    *(f"POST {V1}/agent/{action}" for action in ("run", "steer", "answer", "cancel", "reset")),
    f"PATCH {V1}/control",
    f"POST {V1}/desktop-token",
    "GET /downloads/orphans",
    "POST /downloads/orphans/x/claim",
    "DELETE /downloads/orphans/x",
    *(f"POST {V1}/{path}" for path in ("learn", "teach", "refine", "skills")),
    f"POST {V1}/skills/author/x/cancel",
    *(f"GET /v1/skills{path}" for path in ("", "/x", "/drafts", "/versions", "/x/versions")),
    "GET /v1/skills/x/versions/1",
    "DELETE /v1/skills/x/versions/1",
    "POST /v1/skills/x/activate",
    "POST /v1/skills/x/deactivate",
    "PUT /v1/skills/x/enabled",
]
EITHER = [
    *(f"GET /sessions/main{path}" for path in ("", "/epoch", "/tabs")),
    "POST /sessions/main/focus",
    "POST /sessions/main/tabs",
    "PATCH /sessions/main/tabs/x",
    "DELETE /sessions/main/tabs/x",
    *(f"GET {V1}/agent{path}" for path in ("", "/result", "/events", "/turns", "/events/page")),
    *(f"GET {V1}/{path}" for path in ("control", "control/events", "handoffs", "handoffs/x")),
    *(f"GET {V1}/{path}" for path in ("files", "files/list", "skills/author/x/events")),
    *(f"GET {V1}/artifacts{path}" for path in ("", "/x", "/zip")),
    f"PUT {V1}/files",
    *(f"POST {V1}/{path}" for path in ("control/notify", "artifacts", "observe")),
    *(f"POST {V1}/{path}" for path in ("computer-use", "upload_file")),
]


def outcome(http, route, token):
    """The status and the problem type, without reading a stream to its end."""
    request = http.build_request(*route.split(), headers=bearer(token))
    if token is None:
        del request.headers["authorization"]
    response = http.send(request, stream=True)
    try:
        assert response.headers["x-request-id"]
        assert response.headers["x-computer-spec-version"] == "1"
        kind = json.loads(response.read())["type"] if response.is_error else None
        return response.status_code, kind
    finally:
        response.close()


@pytest.mark.parametrize("token", [None, "ct_unknown", "ps_unknown", "word"])
def test_every_route_needs_a_known_token(http, session, token):
    for route in COMPUTER_ONLY + EITHER:
        assert outcome(http, route, token) == (401, "/errors/unauthorized"), route


def test_a_session_token_is_forbidden_on_the_computers_routes(http, session):
    for route in COMPUTER_ONLY:
        assert outcome(http, route, session.token) == (403, "/errors/forbidden"), route


def test_a_session_token_opens_the_other_routes_of_its_own_session_only(project, http, session):
    other = Session(project, "other")
    for route in EITHER:
        own = outcome(http, route, session.token)
        assert own[0] not in (401, 403, 500), route
        assert own == outcome(http, route, project.token), route
        assert outcome(http, route, other.token) == (403, "/errors/forbidden"), route


def test_every_route_of_an_unknown_session_is_not_found(project, http):
    for route in COMPUTER_ONLY + EITHER:
        if "/main" in route:
            assert outcome(http, route, project.token) == (404, "/errors/session-not-found"), route


@pytest.mark.parametrize(
    ("header", "form"),
    [("X-Pine-Auth", "{}"), ("Authorization", "Bearer {}"), ("authorization", "bearer {}")],
)
def test_either_token_comes_in_either_header(project, http, session, header, form):
    del http.headers["authorization"]
    for token in (project.token, session.token):
        assert ok(http.get(session.root, headers={header: form.format(token)}))["session"]


def test_another_projects_token_sees_nothing_of_this_one(server, http, session):
    other = server.project()
    problem(http.get(session.root, headers=bearer(other.token)), 404, "session-not-found")
    other.delete()


@pytest.mark.parametrize(
    ("method", "path", "status", "slug", "retryable"),
    [
        ("GET", "/nowhere", 404, "not-found", False),
        ("GET", "/docs", 404, "not-found", False),
        ("PUT", "/sessions", 405, "method-not-allowed", False),
        ("GET", f"{V1}/agent/run", 405, "method-not-allowed", False),
        ("POST", f"{V1}/agent/run", 400, "invalid-field", False),
        ("GET", f"{V1}/agent/events/page?limit=many", 400, "invalid-field", False),
        ("GET", f"{V1}/agent/result", 409, "task-not-ready", True),
    ],
)
def test_an_error_is_a_whole_problem_document(http, session, method, path, status, slug, retryable):
    hold(session)
    response = http.request(method, path)
    assert problem(response, status, slug).endswith((".", "?"))
    document = response.json()
    assert document.keys() == {"type", "title", "status", "detail", "request_id", "retryable"}
    assert document["title"]
    assert (document["status"], document["retryable"]) == (status, retryable)
    assert document["request_id"] == response.headers["x-request-id"]
    assert response.headers["x-computer-spec-version"] == "1"


def test_each_response_has_its_own_request_id(http):
    assert len({http.get("/sessions").headers["x-request-id"] for _ in range(5)}) == 5


@pytest.mark.parametrize(
    "body",
    [
        b"{",
        b"goal=hello",
        b'{"goal": "a",}',
        b'{"goal": "a"} {}',
        b'{"goal": "\xff"}',
        rb'{"goal": "\ud800"}',
        b'{"goal": "a", "context": NaN}',
        b'{"goal": "a", "context": 1e999}',
        b'{"goal": "a", "context": [{"n": -1e999}]}',
        pytest.param(b'{"goal": "a", "context": %s}' % (b"9" * 5000), id="long number"),
        pytest.param(b'{"goal": "a", "context": %s%s}' % (b"[" * 100, b"]" * 100), id="deep"),
        pytest.param(b"[" * 100_000, id="bottomless"),
    ],
)
def test_broken_json_is_malformed(http, session, body):
    problem(http.post(f"{session.agent}/run", content=body), 400, "malformed-json")


@pytest.mark.parametrize("body", ["[]", '"goal"', "3", "null"])
def test_a_body_must_be_an_object(http, body):
    assert "object" in problem(http.post("/sessions", content=body), 400, "invalid-field")


@pytest.mark.parametrize(
    ("action", "body", "field"),
    [
        ("run", {}, "goal"),
        *(("run", {"goal": goal}, "goal") for goal in ("", " \n", None, 3, ["a"])),
        ("run", {"goal": "a", "skills": "one"}, "skills"),
        ("run", {"goal": "a", "skills": [1]}, "skills.0"),
        ("run", {"goal": "a", "constraints": 5}, "constraints"),
        *(
            ("run", {"goal": "a", "constraints": {"max_tokens": limit}}, "constraints.max_tokens")
            for limit in ("3", 1.5, True, -1, 2**63)
        ),
        ("run", {"goal": "a", "constraints": {"max_wall_ms": "1"}}, "constraints.max_wall_ms"),
        ("steer", {"text": ""}, "text"),
        ("steer", {"text": "a", "turn_attempt": "1"}, "turn_attempt"),
        ("steer", {"text": "a", "expected_turn_id": 1}, "expected_turn_id"),
        ("answer", {"answer": "a"}, "request_id"),
        ("answer", {"request_id": "a"}, "answer"),
    ],
)
def test_a_missing_empty_or_mistyped_field_is_named(session, action, body, field):
    assert f"`{field}`" in problem(session.post(action, **body), 400, "invalid-field")


def test_unknown_fields_and_null_options_are_ignored(session):
    task = session.run(colour="red", context=None, skills=None, constraints={"speed": 1})
    assert task["state"] == "running"


@pytest.mark.parametrize(
    "kind", [None, "application/x-www-form-urlencoded", "text/plain", "multipart/form-data"]
)
def test_json_is_read_whatever_the_content_type_says(http, kind):
    headers = {"content-type": kind} if kind else {}
    made = ok(http.post("/sessions", content='{"label": "é"}', headers=headers), 201)
    assert made["session"]["label"] == "é"


@pytest.mark.parametrize("body", [b"", b"\r\n", b"\xef\xbb\xbf{}\r\n"])
def test_an_empty_body_counts_as_an_empty_object(http, body):
    assert ok(http.post("/sessions", content=body), 201)["session"]["name"]


@pytest.mark.parametrize("send", [bytes, lambda body: iter([body])], ids=["sized", "chunked"])
def test_a_json_body_may_be_one_mebibyte(http, send):
    body = b"{}".ljust(2**20)
    ok(http.post("/sessions", content=send(body)), 201)
    problem(http.post("/sessions", content=send(body + b" ")), 413, "payload-too-large")


def test_tokens_are_checked_first_then_the_body_then_the_state(http, session):
    hold(session)
    run = f"{session.agent}/run"
    problem(http.post(run, content="{", headers=bearer("ct_no")), 401, "unauthorized")
    problem(http.post(run, content="{", headers=bearer(session.token)), 403, "forbidden")
    problem(http.post(run, content="{"), 400, "malformed-json")
    for fields in ({"secrets": {"1": "a"}}, {"skills": ["none"]}, {"goal": "[scenario:none]"}):
        problem(http.post(run, json={"goal": "a", **fields}), 400, "invalid-field")
    problem(session.post("run", goal="a"), 409, "session-busy")


@pytest.mark.parametrize(
    "line",
    [f"POST {V1}/agent/run", f"PUT {V1}/files?path=a", f"POST {V1}/artifacts?filename=a"],
)
def test_a_session_that_ends_while_a_body_arrives_is_not_found(project, http, session, line):
    with half_sent(project, line, 13, b'{"goal": ') as finish:
        ok(http.delete(session.root))
        reply = finish(b'"a"}')
    assert reply.startswith("HTTP/1.1 404")
    assert "/errors/session-not-found" in reply


@pytest.mark.parametrize("line", [f"PUT {V1}/files?path=a", f"POST {V1}/artifacts?filename=a"])
def test_an_upload_never_lands_in_a_later_session_of_the_same_name(project, http, session, line):
    with half_sent(project, line, 2, b"a") as finish:
        ok(http.delete(session.root))
        later = Session(project)
        assert finish(b"b").startswith("HTTP/1.1 404")
    assert later.artifacts() == ok(http.get(f"{V1}/files/list"))["entries"] == []


def test_health_and_metrics_need_no_token(http):
    del http.headers["authorization"]
    assert ok(http.get("/health")) == {"ok": True}
    metrics = http.get("/metrics")
    assert metrics.headers["content-type"].startswith("text/plain")
    assert re.fullmatch(r"(# TYPE (\w+) gauge\n\2 \d+\n)+", metrics.text)


@pytest.mark.mock_computer(clock="real")
def test_times_are_rfc_3339_in_utc(session):
    times = [session.info["created_at"], session.run()["updated_at"], session.follow()[0]["ts"]]
    for time in times:
        assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z", time)


def test_empty_lists_are_lists(http, session):
    lists = {
        f"{V1}/agent/turns": "turns",
        f"{V1}/agent/events/page": "events",
        f"{V1}/handoffs": "handoffs",
        f"{V1}/files/list": "entries",
        f"{V1}/artifacts": "artifacts",
        "/downloads/orphans": "orphans",
        "/v1/skills": "skills",
        "/v1/skills/drafts": "drafts",
        "/v1/skills/versions": "versions",
    }
    for path, key in lists.items():
        assert ok(http.get(path))[key] == [], path


@pytest.mark.parametrize(
    ("head", "status"),
    [
        (b"GET /health HTTP/1.1\r\nX: " + b"x" * 65_000, 200),
        (b"GET /health HTTP/1.1\r\nX: " + b"x" * 66_000, 431),
        (b"GET /health HTTP/1.1\r\nX: " + b"x" * 10_000_000, 431),
        (b"GET /health HTTP/1.1" + b"\r\nX-Many: value" * 10_000, 431),
        (b"GET /health?" + b"x" * 66_000 + b" HTTP/1.1", 431),
    ],
    ids=["within", "just past", "huge", "many", "url"],
)
def test_a_head_may_be_64_kibibytes(project, head, status):
    answer = raw(project.url, head + b"\r\nHost: localhost\r\nConnection: close\r\n\r\n")
    assert answer.startswith(b"HTTP/1.1 %d " % status)
    assert (b"within 64 KiB" in answer) == (status == 431)
