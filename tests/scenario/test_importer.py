"""Captures become scenarios that replay them."""

import base64
import json

import pytest
import yaml

from mock_computer.scenario.importing.importer import CaptureError, import_capture
from tests.support import Session
from tests.support.calls import answer, asks, result, steer

ORIGINAL = """
start_after: 2s
steps:
  - reasoning: "{{ '{{ 7 * 7 }} {% raw %}' }} 1.10\\r\\nnext"
  - shell: touch was-run; echo '{{ goal }}'
  - wait: 90s
  - usage: {input_tokens: 10, cost: 0.1}
  - usage: {output_tokens: 1, after: 2h}
  - ask: {question: "Which?", options: [yes, no], context: "null"}
  - activity: {title: Look, kind: browser}
  - screenshot:
  - wait_for_steer:
  - takeover: 30s
  - emit: {type: future, payload: {n: 1, text: "1e3", none: null}}
  - usage: {input_tokens: 5, output_tokens: 7, cost: 0.2}
  - usage: {additional: [{description: Video, amount: 0.5}]}
  - wait: 1500ms
  - usage: {additional: [{description: Video, amount: 2}], after: 3s}
result: {summary: "no", terminal_reason: incomplete, findings: {count: 2}}
"""


def drive(session):
    session.project.advance("92s")
    assert asks(session.history()[-1])
    session.project.advance("1h")
    answer(session, "yes")
    session.history()
    steer(session, "left")
    session.project.advance("1h")
    return session.history()


def essence(events):
    return [(event["ts"], event["type"], event["payload"]) for event in events]


def as_sse(events):
    frames = (f"id: {e['event_id']}\nevent: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events)
    return ": ka\n\n".join(frames)


@pytest.mark.parametrize("generation", [1, 2])
def test_a_turn_captured_from_the_stream_replays_alike(server, generation):
    goal = "Pay the {{ invoice }}"
    original, replay = (
        Session(server.project(clock="manual"), generation=generation) for _ in "12"
    )
    original.project.add_scenario("s", f"match: {{}}{ORIGINAL}")
    original.run(goal)
    captured = drive(original)
    assert [event["type"] for event in captured[-3:]] == ["result", "usage", "usage"]
    replay.project.add_scenario("imported", import_capture(as_sse(captured).encode(), None))
    replay.run(goal)
    assert essence(drive(replay)) == essence(captured)
    assert replay.sh("ls") == "attachments"
    for session in (original, replay):
        session.project.delete()


def test_delivered_files_get_stand_ins(any_session, project):
    any_session.run("[scenario:report]")
    text = import_capture(json.dumps({"events": any_session.history()}).encode(), None)
    assert "these are stand-ins" in text.partition("description")[0]
    replayed = result(Session(project, "replay", any_session.generation).play(text))
    assert [file["relative_path"] for file in replayed["artifacts"]] == ["out/report.csv"]


def turn(turn_id="turn_a", first=1, text="Hello", **ended):
    kinds = [
        ("input", {"kind": "run", "text": f"Say {text}"}),
        ("step", {"text": f"{text} é\u2028"}),
        ("result", {"summary": text, **ended}),
    ]
    return [
        {"event_id": first + n, "turn_id": turn_id, "type": kind, "payload": payload}
        for n, (kind, payload) in enumerate(kinds)
    ]


def lines(events):
    return "".join(json.dumps(event, ensure_ascii=False) + "\n" for event in events)


@pytest.mark.parametrize(
    "saved",
    [
        lines(turn()),
        "\ufeff" + lines(turn()).replace("\n", "\r\n\r\n"),
        lines(turn() + turn()[::-1]),
        as_sse(turn()),
        "HTTP/1.1 200 OK\r\n\r\n" + as_sse(turn()).replace("\n", "\r\n").rstrip(),
        as_sse(turn()).replace("data: ", "data:").replace(', "type"', ',\ndata: "type"'),
        "data: ping\n\n" + as_sse(turn()).replace(": ka", "data: 17\n\ndata:") + "data: [DONE]\n\n",
        as_sse(turn()).replace(": ka", 'event: ping\ndata: {"at": 1}'),
        as_sse(turn()) + 'data: {"type": "ping"}\n\n' + as_sse(turn()),
        as_sse(turn()) + 'id: 4\ndata: {"type": "usa',
        as_sse(turn()).replace("\n\n", "\n").replace(": ka", "data: ping"),
        f"```json\n{lines(turn())}```\n",
        json.dumps(turn()),
        "HTTP/1.1 200 OK\r\n\r\n" + json.dumps({"events": turn()}),
        "# Monday's capture\n" + lines(turn()),
        json.dumps({"events": turn(), "next_after": 3}, indent=2),
        json.dumps({"events": turn()[:2]}) + json.dumps({"events": turn()[2:]}),
        "".join(json.dumps(event, indent=2) + "\n" for event in turn()),
    ],
)
def test_every_form_of_capture_reads_alike(saved):
    assert yaml.safe_load(import_capture(saved.encode(), None)) == {
        "description": "Replays a captured turn.",
        "match": {"goal_equals": "Say Hello"},
        "steps": [{"step": "Hello é\u2028"}],
        "result": {"summary": "Hello"},
    }


TWO_TURNS = lines(turn() + turn("turn_b", 10, "Bye"))


def test_one_of_several_turns_is_picked():
    assert (
        yaml.safe_load(import_capture(TWO_TURNS.encode(), "turn_b"))["result"]["summary"] == "Bye"
    )


def test_a_path_outside_the_working_directory_is_never_written():
    files = [{"relative_path": path} for path in ("../a", "/b", "attachments/c")]
    text = import_capture(lines(turn(artifacts=files)).encode(), None)
    assert "write" not in text
    assert "are left out" in text


@pytest.mark.parametrize(
    ("saved", "turn_id", "cause"),
    [
        (TWO_TURNS, None, "holds 2 turns. Pick one with --turn:\n  turn_a  'Say Hello'\n  turn_b"),
        (TWO_TURNS, "turn_c", "no turn `turn_c`. Did you mean"),
        ("", None, "holds no event"),
        ("steps: []", None, "holds no event"),
        (lines(turn()[:2]), None, "ends at line 2, before the turn's `result`"),
        (as_sse(turn())[:-20], None, "ends at line 9, before the turn's `result`"),
        (as_sse(turn())[:-20] + "\n\n", None, "Line 15: this JSON is broken or cut short"),
        (as_sse(turn()).replace('{"event_id": 2', "2"), None, "Line 9: "),
        ("PK\x03\x04", None, "Unzip it"),
        ('{"type": "step"}\n{"kind": 1}', None, "Line 2: an event can't be read. `type`"),
        (lines(turn(summary=7)), None, "Line 3: the payload of this `result`"),
        pytest.param(
            lines(turn(text="x" * 6_000_000)),
            None,
            "at most 16 MiB",
            id="large",
            marks=pytest.mark.slow,
        ),
        pytest.param("[" * 100_000, None, "too deep", id="deep"),
    ],
)
def test_a_capture_that_cannot_be_used_says_why(saved, turn_id, cause):
    with pytest.raises(CaptureError) as refusal:
        import_capture(saved.encode(), turn_id)
    assert cause in str(refusal.value)


@pytest.fixture
def captured(session):
    """A turn's events, and the scenario that their bare stream makes."""
    session.run("[scenario:report]")
    events = session.follow()
    return events, import_capture(as_sse(events).encode(), None)


@pytest.mark.parametrize(
    "prefix",
    [
        "2026-01-05T10:00:00.1234567Z ",
        "test\tRun npm test\t2026-01-05T10:00:00.1234567Z ",
        "[2026-01-05T10:00:00.123Z] ",
        "2026-01-05T10:00:00.123456Z 01O ",
        "2026-01-05 10:00:00,123+01:00 \x1b[0;32m",
    ],
)
def test_a_copy_from_a_ci_log_reads_like_the_stream(captured, prefix):
    events, scenario = captured
    for text in (f"npm test\n{as_sse(events)}done", "\n".join(map(json.dumps, events))):
        log = "".join(f"{prefix}{line}\r\n" for line in text.split("\n"))
        assert import_capture(log.encode(), None) == scenario


def exchange(path, text=None, **content):
    request = {"url": f"http://app.localhost{path}?token=private"}
    return {"request": request, "response": {"content": {"text": text, **content}}}


def har(*entries):
    return json.dumps({"log": {"version": "1.2", "entries": entries}}, indent=2).encode()


def test_a_har_file_reads_like_the_stream_in_it(captured):
    events, scenario = captured
    stream, path = as_sse(events), "/v1/sessions/main/agent/events"
    others = [
        exchange("/app.js", 'if (event["turn_id"]) {\n{ draw() }}'),
        exchange("/logo.png", "iVBORw0KGgo=", encoding="base64"),
        exchange("/v1/sessions/main/agent/run", json.dumps({"turn_id": events[0]["turn_id"]})),
        exchange("/sessions/main/exec", 'data: {"type": "init"}\n\n'),
        exchange("/blocked"),
    ]
    messages = [{"eventName": event["type"], "data": json.dumps(event)} for event in events]
    for holders in (
        [exchange(path, stream)],
        [exchange("/api/relay", base64.b64encode(stream.encode()).decode(), encoding="base64")],
        [exchange(path, as_sse(events[:4])), exchange(path, as_sse(events[2:]))],
        [exchange(f"{path}/page", json.dumps({"events": events}))],
        [exchange(path) | {"_eventSourceMessages": messages}],
    ):
        assert import_capture(har(*others, *holders), None) == scenario

    with pytest.raises(CaptureError, match="Export it with content"):
        import_capture(har(*others, exchange(path)), None)
    with pytest.raises(CaptureError, match=rf"response from \S+{path}: Line \d+: .* cut short"):
        import_capture(har(exchange(path, stream[:-9] + "\n\n")), None)


EVENTS = "/v1/sessions/main/agent/events"
TEXT = "Café \u2019 à \U0001f50d"
STREAM = "".join(f"data: {lines([event])}\n" for event in turn(text=TEXT))
SCENARIO = import_capture(STREAM.encode())


def test_a_stream_that_was_cut_at_any_byte_is_completed_by_the_next():
    data = STREAM.encode()
    for end in range(data.index(b"\n\n"), data.rindex(b"data:")):
        cut = exchange(EVENTS, base64.b64encode(data[:end]).decode(), encoding="base64")
        assert import_capture(har(cut, exchange(EVENTS, STREAM))) == SCENARIO


@pytest.mark.parametrize("charset", ["latin-1", "cp1252"])
@pytest.mark.parametrize("path", [EVENTS, "/api/relay"])
def test_utf_8_that_was_read_as_latin_1_is_repaired_with_a_note(charset, path):
    garbled = "".join(bytes([b]).decode(charset, "ignore") or chr(b) for b in STREAM.encode())
    note, _, scenario = import_capture(har(exchange(path, garbled))).partition("\n")
    assert ("Latin-1" in note, scenario) == (True, SCENARIO)


def test_real_latin_1_letters_stay():
    stream = STREAM.replace(TEXT, "Café Ã©").replace("\u2028", "")
    assert import_capture(har(exchange(EVENTS, stream))) == import_capture(stream.encode())


def test_a_body_is_read_from_its_file_inside_the_folder_only(tmp_path):
    (tmp_path / "inner").mkdir()
    (tmp_path / "0a1b.dat").write_bytes(STREAM.encode())
    entries = exchange("/logo.png", _file="gone.png"), exchange(EVENTS, _file="0a1b.dat")
    assert import_capture(har(*entries), None, tmp_path) == SCENARIO
    for name in ("gone.dat", "../0a1b.dat", str(tmp_path / "0a1b.dat")):
        with pytest.raises(CaptureError, match="separate file"):
            import_capture(har(exchange(EVENTS, _file=name)), None, tmp_path / "inner")


@pytest.mark.parametrize("pages", [[], [exchange(f"{EVENTS}/page", json.dumps(turn()[:1]))]])
def test_a_sanitized_har_says_how_to_export(pages):
    stream = exchange("/api/relay") | {"_eventSourceMessages": [{"eventName": "input", "time": 1}]}
    with pytest.raises(CaptureError, match="export the HAR with sensitive data"):
        import_capture(har(*pages, stream))
