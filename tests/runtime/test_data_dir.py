"""`serve --data-dir` as its clients see it, across a stop and across `kill -9`."""

import base64
import json
import signal

import pytest
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from mock_computer import MockComputer
from mock_computer.runtime import sealing
from tests.support import (
    CUT,
    DAEMON,
    Session,
    admin,
    alive,
    all_end,
    bearer,
    eventually,
    ok,
    problem,
    types,
)
from tests.support.restarts import Server, Store
from tests.support.stored_state import bytes_in, run_sql

ENDINGS = pytest.mark.parametrize(
    "how",
    [pytest.param(signal.SIGTERM, marks=pytest.mark.slow), signal.SIGKILL],
    ids=["stop", "kill"],
)
HELD = """
steps:
  - write: {path: partial.txt, text: So far}
  - step: Holding
  - hold: never
result: {artifacts: [partial.txt]}
"""


@pytest.fixture
def server(tmp_path):
    with Server(tmp_path / "data") as stack:
        yield stack.start()


@pytest.fixture
def project(server):
    return server.project(clock="manual")


def replay(session, last_id):
    """The stream's bytes, up to the end of that event."""
    with session.http.stream("GET", f"{session.agent}/events") as response:
        received = b""
        for chunk in response.iter_bytes():
            received += chunk
            if b"id: %d\n" % last_id in received and received.endswith(b"\n\n"):
                return received
    raise AssertionError(f"The stream ended before event {last_id}.")


def read_all(client, paths):
    responses = {path: client.get(path) for path in paths}
    assert [path for path, response in responses.items() if not response.is_success] == []
    return {path: (got.headers.get("etag"), got.content) for path, got in responses.items()}


def everything_in(session):
    """Every answer that a client can get about a session at rest."""
    paths = [session.root, f"{session.root}/tabs", f"{session.root}/epoch", session.agent]
    paths += [f"{session.agent}/turns", f"{session.agent}/events/page"]
    paths += [f"{session.v1}/{tail}" for tail in ("control", "handoffs", "artifacts", "files/list")]
    paths += [f"{session.v1}/files?path={name}" for name in ("scratch.txt", "attachments/in.txt")]
    paths += [f"{session.v1}/artifacts/{artifact['id']}" for artifact in session.artifacts()]
    return read_all(session.http, paths), replay(session, session.cursor)


@ENDINGS
def test_every_answer_is_the_same_after_a_new_start(server, how):
    project = server.project(clock="manual", seed=7, redeliver=2, keepalive="90s", max_sessions=5)
    http, sessions = project.http, [Session(project, f"v{n}", n, label="é") for n in (1, 2)]
    for session in sessions:
        ok(http.put(f"{session.v1}/files?path=in.txt", content=b"attached"))
        ok(http.post(f"{session.v1}/artifacts?filename=up.bin", content=bytes(range(256))))
        ok(http.post(f"{session.root}/tabs", json={"url": "https://example.com/", "label": "x"}))
        session.run("[scenario:report]")
        session.follow()
        session.set_controller("human")
        project.advance("90s")
        session.set_controller("agent")
        session.play("steps: [remember: {colour: teal}, emit: {type: novel, payload: {a: [1.5]}}]")
        ok(http.post(f"/v{session.generation}/sessions/{session.name}/learn"))
    ok(
        http.post(
            f"/v1/skills/{ok(http.get('/v1/skills/drafts'))['drafts'][0]['name']}/activate",
            json={"version": 1},
        )
    )
    ok(
        admin(
            project, "POST", "/incidents", json={"kind": "download", "filename": "a", "text": "b"}
        )
    )
    ok(http.post("/v1/coord/capture"))
    store = Store(server, project)
    store.put("a/b.txt", b"stored")
    link = (
        "/a/"
        + ok(http.post("/v1/artifacts/links", json={"path": "a/b.txt"}))["url"].split("/a/")[1]
    )
    paths = ["/sessions", "/v1/skills", "/v1/skills/versions", "/downloads/orphans", "/state", link]
    paths.append(f"/__mock/projects/{project.id}/scenarios")

    def everything():
        return (
            [everything_in(session) for session in sessions],
            read_all(http, paths),
            read_all(project.portal, [f"/v1/computers/{project.computer['id']}"]),
            (store.listing(), read_all(store.http, [store.path("a/b.txt")])),
            (ok(admin(project, "GET"))["options"], project.advance(0)),
        )

    before = everything()
    server.restart(how)
    assert everything() == before
    for session in sessions:
        ok(http.get(session.root, headers=bearer(session.token)))
        events = session.play("result: {summary: '{{ memory.colour }} {{ attachments | join }}'}")
        assert events[-1]["payload"]["summary"] == "teal in.txt"


@ENDINGS
def test_a_new_start_acts_as_a_restart_of_the_services(server, project, how):
    sessions = [Session(project, f"v{n}", n) for n in (1, 2)]
    for session in sessions:
        session.sh("export KEPT=no")
        session.start(HELD)
    seen = [session.history() for session in sessions]
    ok(admin(project, "POST", "/gates/open-before/open"))
    ok(admin(project, "POST", "/faults", json={"operation": "tabs.list", "effect": "lose_request"}))

    server.restart(how)

    assert ok(admin(project, "GET", "/journal"))["requests"] == []
    assert ok(admin(project, "GET", "/faults"))["faults"] == []
    for session, before in zip(sessions, seen, strict=True):
        events = session.history()
        assert events[: len(before)] == before
        assert types(events).count("result") == 1
        result = events[-1]["payload"]
        assert result["terminal_reason"] == "coordinator_restarted"
        assert [file["relative_path"] for file in result["artifacts"]] == ["partial.txt"]
        (artifact,) = session.artifacts()
        assert project.http.get(f"{session.v1}/artifacts/{artifact['id']}").text == "So far"

        problem(
            project.http.post(f"{session.root}/exec", json={"command": ":"}), 409, "terminal-lost"
        )
        ok(project.http.post(f"{session.root}/terminal/recreate"))
        assert session.sh('cat partial.txt; echo "${KEPT-}"') == "So far"

        session.start("steps: [hold: open-before]")
        later = session.history()
        assert "result" not in types(later[len(events) :])
        event_ids = [event["event_id"] for event in later]
        assert event_ids == sorted(set(event_ids))


def test_a_key_is_still_known_after_a_kill(server, project):
    session, key = Session(project, generation=2), {"Idempotency-Key": "once"}

    def send_all():
        run = project.http.post(f"{session.agent}/run", json={"goal": "Pay"}, headers=key)
        project.advance(0)
        patch = {"actor_type": "user_click", "controller": "human"}
        control = project.http.patch(f"{session.v1}/control?force=true", json=patch, headers=key)
        return ok(run)["turn_id"], ok(control), control.headers["etag"]

    first = send_all()
    session.set_controller("agent")
    server.restart()
    assert send_all() == first
    assert len(ok(session.get("/turns"))["turns"]) == 1
    assert ok(project.http.get(f"{session.v1}/control"))["controller"] == "agent"


def test_open_questions_end_and_deadlines_go_on(server, project):
    old, new, taken = Session(project, "old"), Session(project, "new", 2), Session(project, "taken")
    for session in (old, new):
        turn = session.run("[scenario:question]")
        session.follow()
    taken.set_controller("human", idle_deadline="+60s")
    project.advance("59s")

    server.restart()

    assert old.follow()[-1]["payload"]["terminal_reason"] == "coordinator_restarted"
    problem(new.post("answer", turn_id=turn["turn_id"], answer="Q1"), 409, "no-pending-request")
    assert ok(project.http.get(f"{taken.v1}/control"))["controller"] == "human"
    project.advance("1s")
    assert ok(project.http.get(f"{taken.v1}/control"))["controller"] == "agent"


def test_what_was_removed_stays_removed(server, project):
    gone, reset = server.project(), server.project()
    destroyed = Session(project, "destroyed")
    for session in (destroyed, Session(gone), Session(reset)):
        session.play("steps: [write: {path: a.txt, text: doomed}]\nresult: {artifacts: [a.txt]}")
    ok(project.http.delete(f"{destroyed.root}?clean=true"))
    ok(admin(project, "DELETE", "/scenarios/for-destroyed"))
    ok(admin(gone, "DELETE"))
    ok(admin(reset, "POST", "/reset"))

    server.restart()

    assert [ok(p.http.get("/sessions"))["sessions"] for p in (project, reset)] == [[], []]
    problem(admin(gone, "GET"), 404, "not-found")
    problem(project.http.get(destroyed.root, headers=bearer(destroyed.token)), 401, "unauthorized")
    assert "for-destroyed" not in admin(project, "GET", "/scenarios").text
    assert b"doomed" not in bytes_in(server.folder / "files").values()
    assert Session(project, "destroyed").history() == []


def test_an_upload_resumes_after_a_kill(server, project):
    store = Store(server, project)
    location = store.start_upload("big.bin")
    first = store.http.put(location, content=b"abc", headers={"Content-Range": "bytes 0-2/6"})
    server.restart()
    progress = store.http.put(location, headers={"Content-Range": "bytes */6"})
    assert first.headers["range"] == progress.headers["range"] == "bytes=0-2"
    ok(store.http.put(location, content=b"def", headers={"Content-Range": "bytes 3-5/6"}))
    assert store.http.get(store.path("big.bin")).content == b"abcdef"


def encode(raw):
    return base64.urlsafe_b64encode(raw).rstrip(b"=").decode()


def decode(text):
    return base64.urlsafe_b64decode(text + "==")


def test_bindings_snapshots_and_idle_timeouts_survive(server, project):
    computer_id = "0190a000-0000-7000-8000-000000000001"
    public = encode(X25519PrivateKey.generate().public_key().public_bytes_raw())
    control = server.client(ok(project.portal.post("/v1/control-token"))["token"])

    def attach(revision):
        request = {"timeout": 600, "create_id": f"create-{revision}"}
        sandbox_id = ok(control.post("/computer-sandboxes", json=request))["id"]
        host = {"Host": f"{sandbox_id}.computer.pine.localhost", "Authorization": ""}
        pod = ok(control.get("/v1/coord/bind-pubkey", headers=host))
        place = {key: pod[key] for key in ("pod_uid", "coord_boot_id")}
        wanted = {"sandbox_id": sandbox_id, "expected_binding_revision": revision}
        wanted |= {"pk_computer": public, "key_generation": 1}
        route = f"/v1/computers/{computer_id}/attach-credentials"
        grant = ok(project.portal.post(route, json=place | wanted))
        plain = {
            "broker_grant": grant["broker_grant"],
            "computer_key_current": {"version": 1, "bytes": public},
        }
        info = "pine.bind.v1|{pod_uid}|{coord_boot_id}".format(**pod)
        sealed = sealing.seal(json.dumps(plain).encode(), decode(pod["ephem_pub_x25519"]), info)
        bind = place | {key: grant[key] for key in ("bind_token", "key_assertion")}
        bind["ciphertext"] = encode(sealed)
        return sandbox_id, ok(control.post("/v1/coord/bind", json=bind, headers=host))

    sandbox_id, bound = attach(0)
    computer = server.client(bound["computer_token"])
    snapshot_id = ok(computer.post("/v1/coord/capture"))["snapshot_id"]
    before = read_all(control, [f"/sandboxes/{sandbox_id}"])
    project.advance("599s")

    server.restart()
    assert read_all(control, [f"/sandboxes/{sandbox_id}"]) == before
    assert ok(computer.get("/state"))["snapshot_id"] == snapshot_id
    project.advance("1s")

    server.restart()
    assert control.get(f"/sandboxes/{sandbox_id}").status_code == 404
    problem(computer.get("/sessions"), 404, "sandbox-not-found")
    _, challenged = attach(1)
    assert challenged["restore_challenge"]["components"][0]["id"] == snapshot_id


def test_the_default_project_takes_new_flags_and_keeps_the_rest(tmp_path):
    with Server(tmp_path) as server:
        local = server.start("--seed", 5, "--max-sessions", 9).client("ct_local")
        ok(local.post("/sessions", json={"name": "kept"}))
        server.end()
        server.start("--max-sessions", 3, "--api-key", "pk_private")
        problem(local.get("/sessions"), 401, "unauthorized")
        info = ok(local.get("/__mock/projects/default", headers=bearer("pk_private")))
        assert (info["options"]["seed"], info["options"]["max_sessions"]) == (5, 3)
        ok(local.get("/sessions/kept", headers=bearer(info["computer"]["token"])))


LEAKY = """
steps:
  - reasoning: &leak "{{ secrets.TOKEN }}"
  - visit: "https://example.com/{{ secrets.TOKEN }}"
  - shell: echo "$TOKEN"
  - write: {path: &name "{{ secrets.TOKEN }}.txt", text: harmless}
  - download: {filename: *name, text: harmless}
  - remember: {token: *leak}
  - emit: {type: novel, payload: {token: *leak}}
  - ask: {question: *leak, options: [*leak], context: *leak}
  - hold: end
result: {summary: *leak, artifacts: [*name], findings: {token: *leak}}
learn: {body: *leak, questions: [*leak]}
"""


@ENDINGS
def test_no_secret_stays_in_the_folder(server, project, how):
    secret, refused = "hunter2-accepted", "hunter2-refused"
    http = project.http
    for generation in (1, 2):
        session = Session(project, f"v{generation}", generation)
        turn = session.start(LEAKY, secret, context=secret, secrets={"TOKEN": secret})
        asked = session.follow()[-1]["payload"]
        address = (
            {"request_id": asked["request_id"]} if generation == 1 else {"turn_id": turn["turn_id"]}
        )
        turn = ok(session.post("answer", answer=secret, **address))
        ok(session.post("steer", text=secret, turn_id=turn.get("turn_id")))
        problem(session.post("run", goal=refused, secrets={"OTHER": refused}), 409, "session-busy")
        ok(http.post(f"{session.root}/tabs", json={"url": secret, "label": secret}))
        ok(http.put(f"{session.v1}/files?path={secret}.txt", content=b"harmless"))
        ok(http.post(f"{session.v1}/artifacts?filename={secret}.txt", content=b"harmless"))
        download = {"kind": "download", "filename": secret, "text": "a", "session": session.name}
        ok(admin(project, "POST", "/incidents", json=download))
        ok(admin(project, "POST", "/incidents", json=download | {"filename": "a", "session": None}))
        (orphan,) = ok(http.get("/downloads/orphans"))["orphans"]
        claim = {"session_name": session.name, "filename": secret}
        ok(http.post(f"/downloads/orphans/{orphan['guid']}/claim", json=claim))
        session.set_controller("human")
        session.set_controller("agent")
        ok(http.post(f"/v{generation}/sessions/{session.name}/teach", json={"goal": secret}))
        if generation == 1:
            ok(admin(project, "POST", "/gates/end/open"))
            session.follow()
            ok(admin(project, "POST", "/gates/end/close"))

    def holders():
        contents = bytes_in(server.folder)
        return {name for name in contents if b"hunter2" in (contents[name] or b"")}

    assert {name.rsplit("/", 2)[0] for name in holders()} == {"files/secrets"}
    server.end(how)
    eventually(lambda: not list(server.folder.glob("files/secrets/*")))
    assert holders() == set()


def test_a_failed_commit_acknowledges_nothing(server, project):
    session = Session(project)
    session.start("steps: [step: before, hold: go, step: after]")
    seen = session.history()
    refuse = "CREATE TRIGGER full BEFORE INSERT ON events BEGIN SELECT RAISE(FAIL, 'no room'); END"
    run_sql(server.folder, refuse)

    with session.stream() as stream:
        assert stream.until("step") == seen
        admin(project, "POST", "/gates/go/open")
        with pytest.raises(CUT):
            next(stream)
    assert "no room" in problem(session.get("/events/page"), 500, "internal")
    problem(project.http.post("/sessions", json={"name": "later"}), 500, "internal")
    problem(project.http.delete(f"{session.root}?clean=true"), 500, "internal")

    server.end(signal.SIGTERM)
    logged = server.process.stdout.read() + server.process.stderr.read()
    assert (logged.count("no room"), logged.count("Traceback")) == (1, 0), logged
    run_sql(server.folder, "DROP TRIGGER full")
    server.start()
    assert [info["name"] for info in ok(project.http.get("/sessions"))["sessions"]] == ["main"]
    events = session.history()
    assert events[: len(seen)] == seen
    assert types(events[len(seen) :]) == ["usage.finalized", "result"]


def test_a_new_start_ends_the_jobs_of_a_killed_server_and_no_others(server, project):
    start_job = DAEMON
    with MockComputer() as other:
        bystander, stray = (Session(p).sh(start_job) for p in (other.project(), project))
        server.restart(signal.SIGKILL)
        all_end([stray])
        assert alive(bystander)
