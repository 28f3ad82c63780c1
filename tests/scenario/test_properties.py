"""Whatever the loader and the importer are given, they succeed or say clearly why not."""

import json
import re
from pathlib import Path

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mock_computer.scenario.importing.importer import CaptureError, import_capture
from mock_computer.scenario.language.loader import ScenarioError, load
from mock_computer.scenario.language.schema import json_schema
from mock_computer.scenario.language.templates import render_data

seeded = settings(
    derandomize=True,
    database=None,
    max_examples=200,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)

FILES = [file.read_bytes() for file in sorted(Path(__file__).parents[2].glob("scenarios/*.yaml"))]
KEYS = sorted(set(re.findall(r'"(\w+)": \{"', json.dumps(json_schema()))))
PIECES = [
    *(bytes([byte]) for byte in b"\t\n\r\0\xff :-#&*!|>'\"[]{},?%@`\\"),
    *(b"{{", b"{%", b"<<: ", b"&a ", b"*a", b"\n---\n", b"\xef\xbb\xbf", b"9" * 30),
]

texts = st.lists(
    st.sampled_from(
        ["{{", "}}", "{%", "{#", "\n", "\r", " ", "no", "1e3", "null", "\x85", ": ", "#"]
    )
    | st.text(max_size=3),
    max_size=5,
).map("".join)
scalars = st.none() | st.booleans() | st.integers() | texts
scalars |= st.floats(allow_nan=False, allow_infinity=False)


def json_values(keys):
    return st.recursive(
        scalars,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
        max_leaves=8,
    )


@st.composite
def damaged(draw, originals):
    data = draw(originals)
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(data)))
        data = (
            data[:start] + draw(st.sampled_from(PIECES)) + data[start + draw(st.integers(0, 9)) :]
        )
    return data


def check_loading(data):
    try:
        assert load("s", data).name == "s"
    except ScenarioError as refusal:
        assert refusal.errors
        for error in refusal.errors:
            line = re.fullmatch(r"s:(\d+): \S.*[.?]", error)
            assert line, error
            assert 1 <= int(line[1]) <= len(data.splitlines()) + 1


@seeded
@given(damaged(st.sampled_from(FILES)) | st.binary())
def test_loading_damaged_files(data):
    check_loading(data)


@seeded
@given(
    st.sampled_from(["steps", "faults", "result", "match", "learn"]),
    st.dictionaries(st.sampled_from(KEYS), json_values(st.sampled_from(KEYS)), max_size=2),
)
def test_loading_the_right_keys_in_the_wrong_places(key, part):
    check_loading(json.dumps({key: [part] if key in ("steps", "faults") else part}).encode())


def capture(*events):
    return "".join(
        json.dumps({"event_id": number, "turn_id": "t", **event}) + "\n"
        for number, event in enumerate(events)
    ).encode()


TYPES = "input status step progress command needs_input usage frame controller_changed result"
FIELDS = "kind text question options context usage llm cost total input_tokens summary status"
FIELDS += " terminal_reason artifacts relative_path findings key value"
events = st.fixed_dictionaries(
    {
        "type": st.sampled_from(TYPES.split()),
        "payload": json_values(st.sampled_from(FIELDS.split())),
    },
    optional={
        "ts": st.datetimes().map(lambda moment: f"{moment.isoformat()}Z"),
        "controller": st.sampled_from(["agent", "human"]),
    },
)
captures = st.lists(events, max_size=4).map(
    lambda found: capture(*found, {"type": "result", "payload": {}})
)


@seeded
@given(captures | damaged(captures) | st.binary())
def test_importing_anything(data):
    try:
        text = import_capture(data, None)
    except CaptureError as refusal:
        assert re.match(r"Line \d+|The capture|This turn", str(refusal))
    else:
        assert all(step.verb != "shell" for step in load("s", text.encode()).script.steps)


@seeded
@given(texts, st.dictionaries(texts, json_values(texts), max_size=3))
def test_what_was_captured_replays_unchanged(text, payload):
    data = capture(
        {"type": "step", "payload": {"text": text}},
        {"type": "command", "payload": payload},
        {"type": "result", "payload": {"summary": text}},
    )
    script = load("s", import_capture(data, None).encode()).script
    assert script.steps[0].step.render({}) == script.result.summary.render({}) == text
    rendered = {template: template.render({}) for template in script.steps[1].templates}
    assert json.dumps(render_data(script.steps[1].emit.payload, rendered)) == json.dumps(payload)
