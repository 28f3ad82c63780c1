"""`create_app()` under another ASGI server."""

import asyncio
import re
import signal

import httpx
import pytest
from fastapi import FastAPI

from mock_computer import AdminError, MockComputer, StartError, create_app
from mock_computer.faults.rule import effects
from tests.support import (
    DAEMON,
    ROOT,
    Session,
    admin,
    all_end,
    bearer,
    eventually,
    ok,
    problem,
    stream,
)
from tests.support.uvicorn_process import uvicorn
from tests.support.wire import leave_unanswered

FACTORIES = ["mock_computer:create_app", "users_app:extended"]
HELD = "steps: [step: Holding, hold: gate]"


@pytest.fixture(scope="module", params=FACTORIES, ids=["plain", "extended"])
def process(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("app")
    with uvicorn(request.param, folder, seed="7", keepalive="1m", port="tcp://x:1") as running:
        yield running
    assert "ERROR" not in running.log()
    assert "Traceback" not in running.log()


@pytest.fixture(scope="module")
def server(process):
    with MockComputer.connect(process.url) as joined:
        yield joined


def outcomes(project, operation):
    return [request["outcome"] for request in project.journal(operation=operation)]


def test_it_is_a_fastapi_app_with_the_document_that_serve_has():
    app = create_app()
    assert isinstance(app, FastAPI)
    with MockComputer() as own:
        assert app.openapi() == ok(httpx.get(f"{own.url}/openapi.json", timeout=120))


def test_settings_come_from_the_environment(project, process):
    options = ok(admin(project, "GET"))["options"]
    assert (options["seed"], options["keepalive"]) == (7, "1m")
    Session(project)
    eventually(lambda: f"{project.id} POST /sessions 201" in process.log())


def test_a_bad_variable_is_named(monkeypatch):
    monkeypatch.setenv("MOCK_COMPUTER_MAX_SESSIONS", "0")
    with pytest.raises(StartError, match="MOCK_COMPUTER_ variable: --max-sessions must be"):
        create_app()


def test_a_turn_streams_live(any_session):
    any_session.start(HELD)
    with any_session.stream() as events:
        events.until("step", "activity")
        any_session.project.open_gate("gate")
        assert events.until("result")[-1]["payload"]["terminal_reason"] == "completed"


def test_uploads_downloads_and_commands_work(session):
    content = bytes(range(256)) * 8192
    ok(session.http.put(f"{session.v1}/files?path=big.bin", content=content))
    path = f"{session.v1}/files?path=attachments/big.bin"
    assert session.http.get(path).content == content
    assert session.http.head(path).headers["content-length"] == str(len(content))
    assert session.sh("wc -c < attachments/big.bin").strip() == str(len(content))


def test_refusals_are_ours(http, session):
    problem(session.post("run", goal=7), 400, "invalid-field")
    problem(session.get("/events/page", limit="many"), 400, "invalid-field")
    problem(http.get("/nowhere"), 404, "not-found")
    problem(http.put("/health"), 405, "method-not-allowed")
    problem(http.get("/health", headers={"Origin": "http://other.example"}), 403, "forbidden")


def test_a_client_that_leaves_is_noticed(project, session_v2):
    turn = session_v2.start(HELD)
    held = f"{session_v2.agent}/turns/{turn['turn_id']}?wait_seconds=25"
    leave_unanswered(project, "agent.wait", "GET", held)
    eventually(lambda: outcomes(project, "agent.wait") == ["lost"])

    with session_v2.stream() as events:
        next(events)
        assert outcomes(project, "agent.events") == ["open"]
    eventually(lambda: outcomes(project, "agent.events") == ["answered"])

    command = {"command": "echo $$; sleep 300"}
    with stream(project.http, f"{session_v2.root}/exec", method="POST", json=command) as events:
        pid = events.until("stdout")[-1]["text"]
    all_end([pid])


def test_faults_that_need_no_socket_strike(project, session):
    project.fault("sessions.list", "error", status=502)
    assert project.http.get("/sessions").status_code == 502

    project.fault("sessions.list", "hang")
    leave_unanswered(project, "sessions.list", "GET", "/sessions")
    eventually(lambda: outcomes(project, "sessions.list") == ["answered", "lost"])

    session.run("[scenario:duplicate-events]")
    with session.stream() as events:
        assert next(events) == next(events)


def test_faults_that_cut_the_connection_are_refused_with_the_remedy(project, session):
    cutting = [name for name, rule in effects().items() if rule.needs_socket]
    assert "lose_response" in cutting
    page = (
        (ROOT / "docs/reference/server.md").read_text().partition("## Under another ASGI server")[2]
    )
    assert [effect for effect in cutting if f"`{effect}`" not in page] == []
    for effect in cutting:
        with pytest.raises(AdminError, match=f"`{effect}`.*Use `mock-computer serve`"):
            project.fault("agent.events", effect)
    for _ in range(2):
        refusal = session.post("run", goal="[scenario:lost-run-response]")
        detail = problem(refusal, 501, "action-not-implemented")
        assert re.search("`lost-run-response`.*`lose_response`.*`mock-computer serve`", detail)
    assert ok(admin(project, "GET", "/faults"))["faults"] == []
    assert ok(session.get("/turns"))["turns"] == []


@pytest.mark.parametrize("process", FACTORIES[1:], indirect=True)
def test_a_users_middleware_and_routes_work(http):
    assert ok(http.get("/mine/1")) == 2
    assert [http.get(f"/mine/{bad}").status_code for bad in ("0", "x")] == [418, 422]
    assert ok(http.put("/sessions")) == "mine"
    assert http.post("/sessions").headers["x-stamp"] == "mine"
    document = ok(http.get("/openapi.json"))
    assert document["paths"]["/sessions"].keys() == {"get", "post", "put"}
    assert "HTTPValidationError" in document["components"]["schemas"]


@pytest.mark.parametrize("factory", FACTORIES)
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["int", "term"])
@pytest.mark.slow
def test_a_signal_stops_it_with_a_stream_open_and_leaves_nothing(tmp_path, factory, number):
    with uvicorn(factory, tmp_path) as process, MockComputer.connect(process.url) as joined:
        session = Session(joined.project())
        job = session.sh(DAEMON)
        session.start(HELD)
        with session.stream() as events:
            events.until("step")
            process.send_signal(number)
            process.wait(10)
    assert "Application shutdown complete" in process.log()
    assert "ERROR" not in process.log()
    all_end([job])
    assert list((tmp_path / "tmp").iterdir()) == []


def answer_between(client, server, **headers):
    """Calls the app in this process, with the two addresses that a server would report."""

    async def call(app):
        transport = httpx.ASGITransport(app, client=(client, 50000))
        async with app.router.lifespan_context(app), httpx.AsyncClient(transport=transport) as http:
            url = f"http://{server}/__mock/projects"
            return await http.get(url, headers={"Host": "localhost", **headers})

    return asyncio.run(call(create_app()))


@pytest.mark.parametrize(
    ("client", "own"),
    [("192.0.2.1", "127.0.0.1"), ("::ffff:192.0.2.1", "[::1]"), ("127.0.0.1", "192.0.2.2")],
)
def test_beyond_loopback_it_needs_a_key(monkeypatch, client, own):
    assert "MOCK_COMPUTER_API_KEY" in problem(answer_between(client, own), 403, "forbidden")
    monkeypatch.setenv("MOCK_COMPUTER_API_KEY", "pk_chosen")
    problem(answer_between(client, own), 401, "unauthorized")
    ok(answer_between(client, own, **bearer("pk_chosen")))


@pytest.mark.parametrize("client", ["127.0.0.1", "::1", "::ffff:127.0.0.1"])
def test_on_loopback_it_needs_none(client):
    ok(answer_between(client, "127.0.0.1"))


def test_without_a_lifespan_it_says_so():
    http = httpx.AsyncClient(transport=httpx.ASGITransport(create_app()))
    with pytest.raises(RuntimeError, match="needs its lifespan"):
        asyncio.run(http.get("http://localhost/health"))
