"""The audit warning `unknown-field`."""

import pytest

from tests.support import ok
from tests.support.sdk import Sdk, Store

RUN = "POST /v1/sessions/main/agent/run"


def warnings(project):
    return [finding for finding in project.audit() if finding["rule"] == "unknown-field"]


@pytest.mark.parametrize(
    ("line", "body", "unknown", "fix"),
    [
        ("POST /sessions", {"browsr": False}, "body field `browsr`", "body field `browser`?"),
        (RUN, {"goal": "Go", "secret": {"A": "b"}}, "`secret`", "`secrets`?"),
        (
            RUN,
            {"goal": "Go", "constraints": {"maxTokens": 5}},
            "`constraints.maxTokens`",
            "`constraints.max_tokens`?",
        ),
        (RUN, {"goal": "Go", "max_tokens": 5}, "`max_tokens`", "`constraints.max_tokens`?"),
        (RUN, {"goal": "Go", "xyzzy": 1}, "`xyzzy`", "Remove it"),
        ("GET /v1/sessions/main/handoffs?limt=1", None, "parameter `limt`", "parameter `limit`?"),
        ("GET /sessions?limit=1", None, "query parameter `limit`", "Remove it"),
        ("DELETE /sessions/main", {"clean": True}, "body field `clean`", "parameter `clean`?"),
    ],
)
def test_it_names_the_field_and_the_nearest_known_one(project, session, line, body, unknown, fix):
    ok(project.http.request(*line.split(), json=body))
    (warning,) = warnings(project)
    assert (warning["severity"], warning["requests"]) == ("warning", [2])
    message, _, advice = warning["message"].partition("without an error.")
    assert unknown in message
    assert fix in advice


def test_a_stream_is_reported_while_it_is_open(project, session):
    session.start("steps: [hold: gate]")
    with session.stream(params={"lastEventId": 1}):
        (warning,) = warnings(project)
    assert (warning["session"], "`last_event_id`?" in warning["message"]) == ("main", True)


def test_a_mistake_is_reported_once_and_the_warnings_are_bounded(project, http):
    for page in range(3):
        ok(http.get("/sessions", params={"page": page}))
    assert len(warnings(project)) == 1
    for batch in range(2):
        ok(http.post("/v1/coord/capture", json={f"{batch}x{n}": 0 for n in range(500)}))
    assert len(warnings(project)) == 100


def test_a_secret_that_is_sent_as_a_name_stays_hidden(project, session):
    session.run(secrets={"TOKEN": "hunter2-horse"}, **{"hunter2-horse": 1})
    (warning,) = warnings(project)
    assert ("$TOKEN" in warning["text"], "hunter2" in str(warning)) == (True, False)


def test_a_route_without_a_body_still_takes_any_bytes(project, session):
    ok(project.http.post(f"{session.root}/focus", content=b"{not json"))
    assert warnings(project) == []


def test_what_pines_sdks_send_is_known(project, session):
    session.run(secrets={"A": "b"}, context={"any": {"key": 1}}, constraints={"max_wall_ms": 9999})
    drag = {"action": "left_click_drag", "start_coordinate": [1, 1], "coordinate": [2, 2]}
    ok(project.http.post(f"{session.v1}/computer-use", json=drag))
    project.http.post(f"{session.v1}/passkeys/intents", json={"rp_id": "example.com"})

    computer = Sdk(project).create(timeout=300, env={"A": "b"}, metadata={"team": "c"})
    computer.session()
    computer.wait(computer.agent("run", goal="Go"))
    store = Store(computer)
    store.upload("a.txt", contentType="text/plain", metadata={"pine-note": "n"})
    ok(store.copy("a.txt", "b.txt"))
    ok(store.list(delimiter="/", maxResults=5))
    computer.sandbox.stop()
    computer.start()
    assert warnings(project) == []
