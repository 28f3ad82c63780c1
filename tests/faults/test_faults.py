import json
import re
import subprocess
import time

import httpx
import pytest

from mock_computer import AdminError, MockComputer
from mock_computer.domain.operations import OPERATIONS
from tests.support import (
    CUT,
    Session,
    admin,
    eventually,
    ok,
    problem,
    serving,
    types,
    with_growing_timeout,
)
from tests.support.wire import curl, fired, needs, raw_request, turns

GOAL = {"goal": "Pay the invoice"}
LOSSES = pytest.mark.parametrize(("effect", "started"), [("lose_response", 1), ("lose_request", 0)])


def statuses(http, count, path="/sessions"):
    return [http.get(path).status_code for _ in range(count)]


@LOSSES
def test_a_loss_closes_the_connection_without_a_byte(project, any_session, effect, started):
    project.fault("agent.run", effect)
    with raw_request(project, "POST", f"{any_session.agent}/run", GOAL) as connection:
        assert connection.recv(1) == b""
    assert len(turns(any_session)) == started
    [entry] = project.journal(operation="agent.run")
    assert (entry["fault"], entry["outcome"], entry["request"]) == (effect, "lost", GOAL)


@LOSSES
@pytest.mark.parametrize(
    ("how", "error"), [("close", httpx.RemoteProtocolError), ("reset", httpx.ReadError)]
)
def test_httpx_tells_a_close_from_a_reset(project, session, effect, started, how, error):
    project.fault("agent.run", effect, how=how)
    with pytest.raises(error):
        session.run()
    assert len(turns(session)) == started


@needs("node")
def test_a_reset_fails_nodes_fetch(project, session):
    project.fault("agent.run", "lose_response", how="reset")
    script = """
        const [url, token] = process.argv.slice(1);
        const headers = {Authorization: `Bearer ${token}`};
        fetch(url, {method: "POST", headers, body: '{"goal": "Pay"}'})
            .catch(error => console.log(error.cause.code));
    """
    command = ["node", "-e", script, f"{project.url}{session.agent}/run", project.token]
    assert subprocess.check_output(command, text=True, timeout=30) == "ECONNRESET\n"
    assert len(turns(session)) == 1


@needs("curl")
@pytest.mark.parametrize(
    ("effect", "options", "exit_code", "output", "started"),
    [
        ("lose_response", {}, 52, "", 1),
        ("lose_response", {"how": "reset"}, 56, "", 1),
        ("lose_request", {}, 52, "", 0),
        ("error", {"status": 502}, 0, "502 Bad Gateway\n", 0),
        ("delay", {"by": "10ms"}, 0, r'\{"task_id".*\}', 1),
        ("truncate", {"after_bytes": 5}, 18, r'\{"tas', 1),
        ("fragment", {"bytes": 50}, 0, r'\{"task_id".*\}', 1),
    ],
)
def test_what_curl_sees(project, session, effect, options, exit_code, output, started):
    project.fault("agent.run", effect, **options)
    done = curl(project, f"{session.agent}/run", "-d", '{"goal": "Pay"}')
    assert done.returncode == exit_code
    assert re.fullmatch(output, done.stdout)
    assert len(turns(session)) == started


@needs("curl")
def test_curl_times_out_on_a_hang(project, session):
    project.fault("agent.run", "hang", times="always")
    request = (f"{session.agent}/run", "-d", '{"goal": "Pay"}')
    done = with_growing_timeout(
        lambda seconds: curl(project, *request, "--max-time", str(seconds)),
        lambda _: turns(session),
    )
    assert (done.returncode, done.stdout) == (28, "")


@pytest.mark.parametrize("effect", ["lose_response", "lose_request"])
def test_a_lost_upload_is_stored_whole_or_not_at_all(project, session, effect):
    project.fault("artifacts.upload", effect)
    with pytest.raises(httpx.RemoteProtocolError):
        session.http.post(f"{session.v1}/artifacts?filename=big.bin", content=bytes(3_000_000))
    sizes = [artifact["size"] for artifact in session.artifacts()]
    assert sizes == ([3_000_000] if effect == "lose_response" else [])


@pytest.mark.parametrize("applied", [False, True])
def test_a_gateway_error_is_plain_and_applies_only_if_asked(project, any_session, applied):
    project.fault("agent.run", "error", status=504, applied=applied)
    response = any_session.post("run", **GOAL)
    assert (response.status_code, response.text) == (504, "504 Gateway Timeout\n")
    assert response.headers["content-type"].startswith("text/plain")
    assert len(turns(any_session)) == applied


def test_an_error_from_the_catalogue(project, session):
    project.fault("agent.run", "error", problem="agent-admission-unavailable", retry_after=2)
    response = session.post("run", **GOAL)
    problem(response, 503, "agent-admission-unavailable")
    assert (response.headers["retry-after"], response.json()["retryable"]) == ("2", True)
    assert turns(session) == []
    assert project.journal(operation="agent.run")[0]["problem"] == "agent-admission-unavailable"


def test_a_delay_is_in_real_time_even_on_a_manual_clock(project, session):
    project.fault("agent.run", "delay", by="100ms")
    began = time.monotonic()
    assert session.run()["state"] == "running"
    assert time.monotonic() - began > 0.09


@pytest.mark.parametrize(("effect", "options"), [("hang", {}), ("delay", {"by": "1h"})])
def test_a_held_request_has_taken_effect(project, session, effect, options):
    project.fault("agent.run", effect, **options)
    with raw_request(project, "POST", f"{session.agent}/run", GOAL) as connection:
        assert project.journal(operation="agent.run", count=1)[0]["outcome"] == "open"
        assert types(session.history())[-1] == "result"
        connection.setblocking(False)
        with pytest.raises(BlockingIOError):
            connection.recv(1)
    session.status()
    assert project.journal(operation="agent.run")[0]["outcome"] == "lost"


@pytest.mark.parametrize("size", [0, 7, 300_000])
def test_truncate_sends_so_much_of_the_body(project, session, size):
    content = bytes(range(256)) * 2000
    upload = ok(session.http.post(f"{session.v1}/artifacts?filename=a.bin", content=content))
    project.fault("artifacts.read", "truncate", after_bytes=size)
    received = bytearray()
    path = f"{session.v1}/artifacts/{upload['id']}"
    with session.http.stream("GET", path) as response, pytest.raises(CUT):
        for chunk in response.iter_raw():
            received += chunk
    assert (response.status_code, received) == (200, content[:size])


def test_fragment_keeps_the_bytes(project, session):
    whole = session.http.get(session.root).content
    project.fault("sessions.get", "fragment", bytes=40)
    assert session.http.get(session.root).content == whole
    assert fired(project) == [1]


def test_every_operation_can_be_cut(project, http):
    # Two routes take no token, and find their project by the URL alone.
    link = ok(admin(project, "GET"))["computer"]["sandbox_id"]
    struck = set()
    for path, methods in ok(http.get("/openapi.json"))["paths"].items():
        url = re.sub(r"\{.*?\}", "x", path.replace("{link}", link)) + f"?upload_id={project.id}"
        for method, described in methods.items():
            name = described["operationId"].removesuffix(".v2")
            if not path.startswith("/__mock"):
                # Were `finish` to take effect, there would be no Computer left for the others.
                project.fault(name, "lose_request" if name == "state.finish" else "lose_response")
                with pytest.raises(httpx.RemoteProtocolError):
                    http.request(method, url)
                struck.add(name)
    assert struck == OPERATIONS
    assert set(fired(project)) == {1}


def test_skip_and_times(project, http):
    project.fault("sessions.list", "error", status=502, skip=1, times=2)
    assert statuses(http, 4) == [200, 502, 502, 200]
    assert fired(project) == [2]


def test_always_lasts_until_faults_are_cleared(project, http):
    project.fault("sessions.list", "error", status=502, times="always")
    assert statuses(http, 3) == [502] * 3
    ok(admin(project, "DELETE", "/faults"))
    assert (statuses(http, 1), fired(project)) == ([200], [])


def test_the_rules_of_one_operation_can_be_cleared_alone(project, http):
    for operation in ("sessions.list", "sessions.*", "sessions.list"):
        project.fault(operation, "error", status=502 + ("*" in operation), times="always")
    for unarmed in ("sessions.get", ""):
        with pytest.raises(AdminError, match=re.escape("are: `sessions.list`, `sessions.*`.")):
            project.clear_faults(unarmed)
    assert statuses(http, 1) == [502]
    project.clear_faults("sessions.list")
    assert (statuses(http, 1), fired(project)) == ([503], [1])


def test_contains_picks_a_request_by_a_text_of_its_body(project, session):
    project.fault("exec", "error", status=502, contains='add -A "é"', skip=1)
    commands = ['echo add -A "é"', "echo add -A", 'echo add -A "é"', 'echo add -A "é"']
    sent = [json.dumps({"command": command}) for command in commands]  # which escapes both
    answers = [session.http.post(f"{session.root}/exec", content=body) for body in sent]
    assert [answer.status_code for answer in answers] == [200, 200, 502, 200]


@pytest.mark.parametrize("text", ["my notes/é.txt", "/sessions/b/files"])
def test_contains_picks_a_request_by_its_path_or_query(project, http, text):
    project.fault("files.*", "error", status=502, contains=text, times="always")
    for name, path, status in [("a", "other.txt", 404), ("b", "my notes/é.txt", 502)]:
        session = Session(project, name)
        assert http.get(f"{session.v1}/files", params={"path": path}).status_code == status


def test_a_text_that_never_came_is_named_as_a_cause(project, session):
    project.fault("agent.run", "hang", contains="goal")  # a field's name is no text of the body
    session.run("Pay")
    [finding] = project.audit()
    assert (finding["rule"], "`contains`" in finding["message"]) == ("unused-fault", True)


def test_all_matching_rules_count_and_the_oldest_strikes(project, http):
    project.fault("sessions.list", "error", status=502)
    project.fault("sessions.*", "error", status=503)
    project.fault("*", "error", status=504, skip=1, times=2)
    assert statuses(http, 4) == [502, 504, 504, 200]
    assert fired(project) == [1, 0, 2]


def test_a_rule_keeps_to_its_operation_session_and_project(server, project, session):
    other, stranger = Session(project, "other"), Session(server.project())
    project.fault("agent.*", "error", status=502, session="main")
    ok(other.get("/turns"))
    ok(stranger.get("/turns"))
    ok(session.http.get(session.root))
    assert session.get("/turns").status_code == 502


def test_a_rule_for_a_session_strikes_its_creation(project):
    project.fault("sessions.create", "lose_response", session="second")
    Session(project, "first")
    with pytest.raises(CUT):
        Session(project, "second")
    ok(project.http.get("/sessions/second"))


def test_the_admin_api_is_never_struck(project):
    project.fault("*", "lose_request", times="always")
    assert (project.journal(), fired(project)) == ([], [0])


@pytest.mark.parametrize(
    ("operation", "effect", "options", "told"),
    [
        ("agent.rum", "hang", {}, "agent.run"),
        ("agnt.*", "hang", {}, "agent."),
        ("admin.journal", "hang", {}, "no operation"),
        ("agent.run", "loose_response", {}, "lose_response"),
        ("agent.events_page", "drop_stream", {}, "`agent.events`"),
        ("sessions.*", "stall_stream", {}, "needs a stream"),
        ("exec", "rewind_stream", {}, "cursor"),
        ("agent.run", "error", {"problem": "session-bsy"}, "session-busy"),
        ("agent.run", "error", {}, "`problem`, `code` or `status`"),
        ("agent.run", "error", {"status": 200}, "status"),
        ("agent.run", "delay", {}, "`by`"),
        ("agent.run", "delay", {"by": "soon"}, "by"),
        ("agent.run", "hang", {"by": "1s"}, "no use for `by`"),
        ("agent.run", "hang", {"time": 2}, "times"),
        ("agent.run", "hang", {"times": 0}, "times"),
        ("agent.run", "hang", {"times": "alwys"}, "always"),
        ("agent.run", "hang", {"skip": -1}, "skip"),
        ("agent.run", "hang", {"contains": ""}, "contains"),
        ("agent.run", "fragment", {"bytes": 0}, "bytes"),
    ],
)
def test_a_bad_rule_is_refused_with_its_cause(project, operation, effect, options, told):
    with pytest.raises(AdminError, match=re.escape(told)) as refusal:
        project.fault(operation, effect, **options)
    assert (refusal.value.status, fired(project)) == (400, [])


@pytest.mark.parametrize(("name", "started"), [("response", 1), ("request", 0)])
def test_a_bundled_scenario_loses_the_first_run_of_each_session(project, name, started):
    goal = f"[scenario:lost-run-{name}]"
    for generation in (1, 2):
        session = Session(project, f"v{generation}", generation)
        with pytest.raises(CUT):
            session.run(goal)
        project.advance(0)
        assert len(turns(session)) == started
        session.run(goal)
        assert len(turns(session)) == started + 1
    assert project.audit() == []


def test_a_scenarios_fault_is_for_its_session_and_ends_with_it(project, session):
    other = Session(project, "other")
    session.play("faults: [{operation: agent.turns, effect: error, status: 502, times: always}]")
    assert [each.get("/turns").status_code for each in (other, session)] == [200, 502]
    ok(session.http.delete(session.root))
    assert turns(Session(project)) == []


def test_deleting_a_project_ends_its_delayed_request_and_its_stream(server):
    doomed, neighbour = Session(server.project()), Session(server.project())
    doomed.run("[scenario:question]")
    doomed.project.fault("agent.status", "delay", by="1h")
    with doomed.stream() as events, raw_request(doomed.project, "GET", doomed.agent) as delayed:
        events.until("needs_input")
        doomed.project.journal(operation="agent.status", count=1)
        ok(admin(doomed.project, "DELETE"))
        assert delayed.recv(1) == b""
        assert "needs_input" not in types(events)
    assert [entry["operation"] for entry in neighbour.project.journal()] == ["sessions.create"]
    assert (turns(neighbour), neighbour.project.audit()) == ([], [])


def test_serve_logs_each_fault_and_no_traceback():
    rules = {
        "lose_response": {"how": "reset"},
        "lose_request": {},
        "error": {"status": 502, "applied": True},
        "delay": {"by": "1ms"},
        "truncate": {"after_bytes": 9},
        "drop_stream": {"after_events": 1, "mid_event": True},
        "duplicate_events": {},
        "rewind_stream": {},
        "fragment": {"bytes": 500},
        "stall_stream": {},
        "hang": {},
    }
    with serving("--quiet") as process, MockComputer.connect(process.url) as server:
        session = Session(server.project())
        session.run()
        for count, (effect, options) in enumerate(rules.items(), start=1):
            session.project.fault("agent.events", effect, **options)
            with raw_request(session.project, "GET", f"{session.agent}/events?last_event_id=1"):
                eventually(lambda count=count: fired(session.project) == [1] * count)
        session.status()
        process.terminate()
        log, errors = process.communicate()
    assert sorted(re.findall(r"/agent/events .*\[fault: (\w+)\]", log)) == sorted(rules)
    assert ("Traceback" not in log, errors) == (True, "")


@pytest.mark.parametrize(
    ("operation", "method", "path", "shape"),
    [
        ("sandboxes.get", "GET", "/sandboxes/x", {"code", "message"}),
        ("store.list", "GET", "/storage/v1/b/x/o", {"error"}),
    ],
)
def test_an_injected_error_has_the_shape_of_its_routes_own(project, operation, method, path, shape):
    real = project.http.request(method, path)
    project.fault(operation, "error", problem="internal")
    injected = project.http.request(method, path)
    assert (injected.status_code, set(injected.json()), set(real.json())) == (500, shape, shape)
    assert injected.headers["content-type"] == real.headers["content-type"]


def test_the_document_gives_each_effect_its_own_options(http):
    schemas = ok(http.get("/openapi.json"))["components"]["schemas"]
    members = schemas["FaultRule"]["discriminator"]["mapping"]
    options = {
        name: set(schemas[to.rpartition("/")[2]]["properties"]) for name, to in members.items()
    }
    assert options["truncate"] - options["hang"] == {"after_bytes", "how"}
    assert len(schemas["FaultRule"]["oneOf"]) == len(members) > 10
