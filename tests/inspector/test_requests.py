"""A request in full, as the inspector's routes give it."""

import json
import os
import shlex
import subprocess
from contextlib import suppress

import httpx
import pytest

from mock_computer import MockComputer
from mock_computer.history import project as history
from tests.support import CUT, bearer, ok, problem
from tests.support.sdk import Sdk, Store
from tests.support.watching import Watcher

BIG = 2**63 + 1


def shell(command, **variables):
    environment = os.environ | {"no_proxy": "127.0.0.1"} | variables
    return subprocess.run(["sh", "-c", command], capture_output=True, text=True, env=environment)


def test_it_is_whole_exact_and_masked(project, session):
    goal = "Long " * 5000 + "hunter2"
    body = {"goal": goal, "context": {"id": BIG}, "secrets": {"PIN": "hunter2"}}
    query = [("tag", "a b"), ("tag", "hunter2")]
    answer = ok(project.http.post(f"{session.agent}/run", params=query, json=body))
    shown = Watcher(project).last_request()
    assert shown["request"]["query"] == [["tag", "a b"], ["tag", "$PIN"]]
    assert ["authorization", "Bearer ct_***"] in shown["request"]["headers"]
    masked = {"goal": goal.replace("hunter2", "$PIN"), "secrets": {"PIN": "***"}}
    assert json.loads(shown["request"]["body"]) == body | masked
    assert json.loads(shown["response"]["body"]) == answer
    assert project.token not in str(shown) and "hunter2" not in str(shown)


def test_credentials_in_answers_are_masked(project, session):
    computer = Sdk(project).create()
    store = Store(computer)
    location = store.location("a/b.txt", 1)
    ok(store.put(location, content=b"x"))
    watcher = Watcher(project)
    shown = str([watcher.request(row["seq"]) for row in watcher.news()["requests"]])
    for credential in (session.token, project.api_key, computer.token, str(location)[-32:], "eyJ"):
        assert credential not in shown


@pytest.mark.parametrize(
    ("fault", "sentences"),
    [
        ({"effect": "lose_request"}, ["takes no effect", "never reached the Computer"]),
        (
            {"effect": "lose_response"},
            ["carried out the request and responded with 202. The client never"],
        ),
        (
            {"effect": "error", "status": 502},
            ["`error` was injected", "never reached the Computer"],
        ),
        (
            {"effect": "error", "status": 504, "applied": True},
            ["carried out the request and responded with 202"],
        ),
        ({"effect": "truncate", "after_bytes": 9999}, ["changed nothing: the body ended within"]),
    ],
)
def test_it_says_what_a_fault_did(project, session, fault, sentences):
    project.fault("agent.run", **fault)
    with suppress(*CUT):
        session.post("run", goal="Hello")
    shown = Watcher(project).last_request()
    assert all(sentence in " ".join(shown["explanation"]) for sentence in sentences)
    assert json.loads(shown["fault_rule"]) == {"operation": "agent.run", **fault}
    assert (shown["response"] is None) == fault["effect"].startswith("lose_")


def test_it_says_why_it_was_refused(project, session):
    detail = problem(session.post("run", goal=""), 400, "invalid-field")
    shown = Watcher(project).last_request()
    assert shown["explanation"] == [f"Refused as `invalid-field`: {detail}"]


def test_streams_show_what_they_sent(project, session):
    session.sh("echo $((6 * 7))")
    assert '"text":"42"' in Watcher(project).last_request()["response"]["body"]
    events = session.play("steps: [step: Once]")
    listed = Watcher(project).last_request()["response"]["events"]
    assert listed == [{"id": event["event_id"], "type": event["type"]} for event in events]


def test_an_old_request_keeps_its_row_and_its_body(project, session, monkeypatch):
    monkeypatch.setattr(history, "MAX_RAW_BYTES", 3000)
    ok(project.http.get("/sessions"))
    shown = Watcher(project).request(1)
    assert (shown["is_whole"], json.loads(shown["request"]["body"])) == (False, {"name": "main"})


def test_the_curl_command_sends_the_same_request(project, session, tmp_path):
    hostile = f'it\'s $(touch {tmp_path}/ran) `touch {tmp_path}/ran` \\ "报告"\n'
    project.http.post(
        f"{session.v1}/a%2Fb",
        params={"q": hostile},
        headers={"X-Note": f"'; touch {tmp_path}/ran; '"},
    )
    session.run(hostile, context={"id": BIG})
    watcher = Watcher(project)
    for seq in (2, 3):
        sent = watcher.request(seq)["request"]
        assert "COMPUTER_TOKEN" in shell(sent["curl"]).stderr
        assert shell(sent["curl"], COMPUTER_TOKEN=project.token).returncode == 0
        again = watcher.last_request()["request"]
        assert (again["curl"].splitlines()[0], again["body"]) == (
            sent["curl"].splitlines()[0],
            sent["body"],
        )
    assert "/a%2Fb?" in watcher.request(2)["request"]["curl"]
    assert list(tmp_path.iterdir()) == []


def test_the_curl_command_of_an_upload_takes_a_file(project, session, tmp_path):
    ok(project.http.put(f"{session.v1}/files", params={"path": "a.txt"}, content=b"first"))
    sent = Watcher(project).last_request()["request"]
    assert sent["body_is_missing"]
    (tmp_path / "body").write_text("second")
    shell(sent["curl"], COMPUTER_TOKEN=project.token, BODY_FILE=str(tmp_path / "body"))
    assert session.sh("cat attachments/a.txt") == "second"


def test_the_well_known_token_needs_no_variable():
    with MockComputer() as server, httpx.Client(base_url=server.url) as http:
        ok(http.get("/sessions", headers=bearer("ct_local")))
        command = Watcher(server.project(), project_id="default").request(1)["request"]["curl"]
        assert json.loads(shell(command).stdout)["sessions"] == []


def read_back(project, session, content):
    """The response that the page shows for reading a file with this content."""
    files = f"{session.v1}/files"
    ok(project.http.put(files, params={"path": "a.json"}, content=content))
    assert project.http.get(files, params={"path": "attachments/a.json"}).text == content
    return Watcher(project).last_request()["response"]


@pytest.mark.parametrize(
    "content",
    [
        '{"price": 19.90, "env": {"STAGE": "test"}, "n": 1e3}',
        '\ufeff{\r\n\t"a": 1, "a": "\\u00e9\\/", "b": [ -0.0, NaN ]}\n',
        'id,note\n1,"C:\\data" and "half',
    ],
)
def test_a_file_is_shown_as_it_was_sent(project, session, content):
    shown = read_back(project, session, content)
    assert (shown["body"], shown["masked"], shown["is_json"]) == (content, False, False)


@pytest.mark.parametrize(
    ("secret", "spelled"),
    [("hunter2", "hunter2"), ('pä"ss', 'p\\u00e4\\"ss'), ('{"k": "v"}', '{"k": "v"}')],
)
def test_a_secret_in_a_file_is_masked_and_the_rest_stays(project, session, secret, spelled):
    session.play("steps: [step: Hi]", secrets={"PIN": secret})
    shown = read_back(project, session, f'{{"n": 1.50,  "pin": "{spelled}"}}')
    assert (shown["body"], shown["masked"]) == ('{"n": 1.50,  "pin": "$PIN"}', True)


@pytest.mark.parametrize(
    ("rest", "expected"),
    [
        ('"x": "\\u00e9"', None),
        (
            '"secrets": {"PIN": "4711"}, "x": [4711, "\\u0034711", 2.50]',
            '"secrets": {"PIN": "***"}, "x": ["$PIN", "$PIN", 2.50]',
        ),
        (
            '"\\u0065nv": {"A": "first"}, "env": {"B": "second"}',
            '"\\u0065nv": {"A": "***"}, "env": {"B": "***"}',
        ),
    ],
)
def test_a_request_body_and_its_curl_command_keep_their_spelling(project, session, rest, expected):
    start = '{ "goal":"Hi", "context": {"price": 19.90, "n": 1e3},\n'
    ok(project.http.post(f"{session.agent}/run", content=f"{start}{rest} }}"))
    shown = Watcher(project).last_request()["request"]
    assert (shown["body"], shown["masked"]) == (f"{start}{expected or rest} }}", bool(expected))
    assert shlex.split(shown["curl"])[-1] == shown["body"]
