import json
import re
from dataclasses import dataclass

import httpx
import pytest

from tests.support import CUT, Session, eventually, ok, problem, types, with_growing_timeout
from tests.support.wire import assert_silent, curl, fired, leave_unanswered, needs, raw_request

KINDS = ["agent.events", "agent.events.v2", "author.events", "author.events.v2", "control.events"]
resumable = pytest.mark.parametrize("feed", KINDS, indirect=True)


def events_in(body):
    return [json.loads(data) for data in re.findall(rb"^data: (.*)\n\n", body, re.MULTILINE)]


def ids_in(body):
    return [int(number) for number in re.findall(rb"^id: (\d+)$", body, re.MULTILINE)]


@dataclass
class Feed:
    """A stream with at least three events that are ready to be read."""

    session: Session
    operation: str
    path: str
    last: bytes  # is in its last event only
    command: str | None = None

    def fault(self, effect, **options):
        self.session.project.fault(self.operation, effect, **options)

    def open(self, cursor=0):
        method, body = ("POST", {"command": self.command}) if self.command else ("GET", None)
        headers = {"Last-Event-ID": str(cursor)}
        return self.session.http.stream(method, self.path, json=body, headers=headers)

    def request(self):
        """For a raw socket: the method, the path and the body."""
        if self.command:
            return "POST", self.path, {"command": self.command}
        return "GET", f"{self.path}?last_event_id=0"

    def pieces(self, cursor=0, copies=1):
        pieces, body = [], b""
        with self.open(cursor) as response:
            for piece in response.iter_raw():
                pieces.append(piece)
                body += piece
                data = b"".join(re.findall(rb"^data: .*\n\n", body, re.MULTILINE))
                if data.count(self.last) == copies:
                    return pieces
        raise AssertionError(f"The stream ended early: {body}")

    def read(self, cursor=0, copies=1):
        return b"".join(self.pieces(cursor, copies))

    def read_until_cut(self, cursor=0):
        body = b""
        with self.open(cursor) as response, pytest.raises(CUT):
            for piece in response.iter_raw():
                body += piece
        return body


@pytest.fixture(params=[*KINDS, "exec"])
def feed(request, project):
    operation, generation = request.param.removesuffix(".v2"), 1 + request.param.endswith(".v2")
    session = Session(project, generation=generation)
    if operation == "exec":
        command = "echo één; echo two"
        return Feed(session, operation, f"{session.root}/exec", b"execution_complete", command)
    if operation == "control.events":
        session.set_controller("human")
        session.set_controller("agent")
        return Feed(session, operation, f"{session.v1}/control/events", b"handoff_completed")
    session.run("Zeg één")
    session.follow()
    path = f"{session.agent}/events"
    if operation == "author.events":
        root = f"/v{generation}/sessions/main"
        author = ok(session.http.post(f"{root}/learn"))["author_id"]
        path = f"{root}/skills/author/{author}/events"
    return Feed(session, operation, path, b'"type":"result"')


def comparable(body):
    return [{**event, "execution_time": 0} for event in events_in(body)]


@pytest.mark.parametrize("count", [0, 2])
def test_drop_stream_cuts_after_so_many_events(feed, count):
    whole = feed.read()
    feed.fault("drop_stream", after_events=count)
    body = feed.read_until_cut()
    assert whole.startswith(body)
    assert (len(events_in(body)), body.rpartition(b"\n\n")[2]) == (count, b"")


def test_mid_event_adds_part_of_the_next(feed):
    whole = feed.read()
    feed.fault("drop_stream", after_events=1, mid_event=True)
    body = feed.read_until_cut()
    assert whole.startswith(body)
    assert len(events_in(body)) == 1
    assert b"data: {" in body.rpartition(b"\n\n")[2]


@resumable
def test_a_resuming_client_always_gets_on(feed):
    wanted, got = ids_in(feed.read()), [0]
    feed.fault("drop_stream", after_events=1, times="always")
    for _ in wanted:
        got += [number for number in ids_in(feed.read_until_cut(got[-1])) if number > got[-1]]
    assert got[1:] == wanted


@pytest.mark.mock_computer(keepalive="10ms")
def test_stall_stream_is_silent_even_of_keep_alives(feed):
    feed.fault("stall_stream", after_events=1)
    with raw_request(feed.session.project, *feed.request()) as connection:
        received = b""
        while not (events_in(received) and received.endswith(b"\r\n")):  # which ends a chunk
            piece = connection.recv(65536)
            assert piece, received
            received += piece
        assert_silent(connection)
    assert (len(events_in(received)), received[-5:]) == (1, b"}\n\n\r\n")


def test_duplicate_events(feed):
    once = comparable(feed.read())
    feed.fault("duplicate_events")
    assert comparable(feed.read(copies=2)) == [event for event in once for _ in range(2)]


@resumable
@pytest.mark.parametrize(("events", "start"), [(1, 1), (50, 0), ("all", 0)])
def test_rewind_stream_starts_before_the_cursor(feed, events, start):
    ids = ids_in(feed.read())
    feed.fault("rewind_stream", events=events)
    assert ids_in(feed.read(cursor=ids[1])) == ids[start:]


def test_rewinding_repeats_an_earlier_turns_result(project, session):
    session.run()
    first = session.follow()
    session.run()
    project.fault("agent.events", "rewind_stream", events=1)
    with session.stream(session.cursor) as opened:
        events = list(opened)
    assert events[0] == first[-1]
    assert types(events).count("result") == 2


def test_fragment_splits_lines_and_keeps_the_events(feed):
    whole = feed.read()
    feed.fault("fragment", bytes=64)
    pieces = feed.pieces()
    assert max(map(len, pieces)) <= 64
    assert comparable(b"".join(pieces)) == comparable(whole)


@pytest.mark.parametrize("feed", ["exec"], indirect=True)
def test_fragment_splits_characters(feed):
    feed.fault("fragment", bytes=1)
    assert "é".encode()[:1] in feed.pieces()


def test_truncate_counts_a_streams_bytes(feed):
    whole = feed.read()
    feed.fault("truncate", after_bytes=100)
    assert feed.read_until_cut() == whole[:100]


@pytest.mark.parametrize("effect", ["lose_request", "lose_response"])
def test_a_stream_that_is_lost_before_it_starts(feed, effect):
    feed.fault(effect)
    with pytest.raises(CUT), feed.open():
        pytest.fail("The headers arrived.")
    assert events_in(feed.read())


def test_a_stream_that_hangs_before_it_starts(feed):
    feed.fault("hang")
    leave_unanswered(feed.session.project, feed.operation, *feed.request())
    assert events_in(feed.read())


def test_a_stream_can_be_delayed_or_replaced_by_an_error(feed):
    whole = comparable(feed.read())
    feed.fault("error", problem="events-unavailable", applied=True)
    feed.fault("delay", by="10ms", skip=1)
    with feed.open() as response:
        response.read()
        problem(response, 503, "events-unavailable")
    assert comparable(feed.read()) == whole
    assert fired(feed.session.project) == [1, 1]


@pytest.mark.parametrize("effect", ["drop_stream", "stall_stream", "duplicate_events"])
def test_a_refusal_is_no_stream_and_arrives_whole(project, session, effect):
    project.fault("agent.events", effect)
    problem(session.get("/events"), 404, "task-not-found")


def test_a_wildcard_stream_fault_passes_over_other_routes(project, session):
    project.fault("agent.*", "drop_stream")
    session.run()
    with pytest.raises(CUT):
        session.follow()


def test_a_live_stream_is_cut_when_the_event_comes(project, session):
    session.start("steps: [{hold: go}, {step: One}, {step: Two}]")
    project.fault("agent.events", "drop_stream", after_events=3)
    with session.stream() as events:
        events.until("status")
        project.open_gate("go")
        assert next(events)["payload"] == {"text": "One"}
        with pytest.raises(CUT):
            next(events)
    assert types(session.history())[-1] == "result"


@pytest.mark.parametrize(
    "rule",
    [
        {"effect": "drop_stream", "after_events": 1},
        {"effect": "stall_stream"},
        {"effect": "truncate", "after_bytes": 3},
        {"effect": "lose_response"},
        {"effect": "hang"},
        {"effect": "error", "status": 502, "applied": True},
    ],
    ids=lambda rule: rule["effect"],
)
def test_a_command_runs_to_its_end_under_a_fault(project, session, rule):
    project.fault("exec", **rule)
    command = "touch began; until [ -e attachments/go ]; do sleep 0.01; done; seq 99999; touch done"
    path, body = f"{session.root}/exec", {"command": command}
    if rule["effect"] in ("stall_stream", "hang"):
        with raw_request(project, "POST", path, body):
            eventually(lambda: session.http.get(f"{session.v1}/files?path=began").is_success)
    else:
        with pytest.raises((*CUT, httpx.HTTPStatusError)):
            session.http.post(path, json=body).raise_for_status()
    ok(session.http.put(f"{session.v1}/files?path=go", content=b"go"))
    assert eventually(lambda: session.http.get(f"{session.v1}/files?path=done").is_success)


@needs("curl")
@pytest.mark.parametrize(
    ("effect", "options", "exit_code", "positions"),
    [
        ("drop_stream", {"after_events": 2}, 18, [0, 1, 2]),
        ("stall_stream", {"after_events": 2}, 28, [0, 1, 2]),
        ("duplicate_events", {}, 0, [0, 0, 1, 1, 2, 2, 3, 3]),
        ("rewind_stream", {"events": 2}, 0, [-1, 0, 1, 2, 3]),
    ],
)
def test_what_curl_sees(project, session, effect, options, exit_code, positions):
    session.run()
    ids = [event["event_id"] for event in session.follow()]
    project.fault("agent.events", effect, times="always", **options)
    path = f"{session.agent}/events?last_event_id={ids[-4]}"
    done = with_growing_timeout(
        lambda seconds: curl(project, path, "--max-time", str(seconds)),
        lambda done: len(ids_in(done.stdout.encode())) >= len(positions),
        first=0.5 if effect == "stall_stream" else 20,
    )
    assert done.returncode == exit_code
    assert ids_in(done.stdout.encode()) == [ids[position - 4] for position in positions]


def test_the_bundled_dropped_stream(any_session):
    any_session.run("[scenario:dropped-stream]")
    with any_session.stream() as events:
        assert len([next(events) for _ in range(3)]) == 3
        with pytest.raises(CUT):
            next(events)
    assert types(any_session.follow())[-1] == "result"


def test_the_bundled_duplicate_events(any_session):
    any_session.run("[scenario:duplicate-events]")
    with any_session.stream() as opened:
        events = [*opened.until("result"), next(opened)]
    assert events[::2] == events[1::2] == any_session.history()


@pytest.mark.parametrize(
    ("effect", "sign"),
    [
        ("crlf_lines", b"}\r\n\r\n"),
        ("multiline_data", b"data: {\ndata: "),
        ("compact_fields", b"data:{"),
        ("extra_lines", b"}\n: a comment\nadded-later: 1\n\n"),
    ],
)
def test_a_framing_changes_the_bytes_and_not_the_events(feed, effect, sign):
    expected = comparable(feed.read())
    feed.fault(effect)
    body, events = b"", []
    with feed.open() as response:
        for piece in response.iter_raw():
            body += piece
            *blocks, _ = re.split(rb"\r?\n\r?\n", body)
            data = (re.findall(rb"^data: ?(.*)", block, re.MULTILINE) for block in blocks)
            events = [{**json.loads(b"\n".join(lines)), "execution_time": 0} for lines in data]
            if len(events) == len(expected):
                break
    assert (events, body.count(sign)) == (expected, len(expected))
    assert fired(feed.session.project) == [1]
