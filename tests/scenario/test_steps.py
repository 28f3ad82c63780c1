"""What each step does, seen from a client."""

import base64
import io
import struct
import zlib

import pytest
from PIL import ExifTags, Image

from mock_computer import MockComputer
from tests.support import Session, ok, types
from tests.support.calls import answer, cancel, content, payloads, result, said, steer


def test_narration_on_both_generations(session, project):
    scenario = "steps: [reasoning: Thinking, step: Doing, visit: 'https://a.example/b?c']"
    events = session.play(scenario)
    assert types(events)[2:-2] == ["reasoning", "step", "step"]
    assert [p["text"] for p in payloads(events, "step")] == [
        "Doing",
        "Opened https://a.example/b?c",
    ]
    assert ok(session.http.get(f"{session.root}/tabs"))["tabs"][0]["url"] == "https://a.example/b?c"
    events = Session(project, "other", 2).play(scenario)
    assert types(events) == ["input", "status", "progress", "activity", "activity", "result"]


def test_the_names_that_templates_see(any_session):
    session = any_session
    ok(session.http.put(f"{session.v1}/files", params={"path": "a.txt"}, content=b"a"))
    scenario = r"""
match: {goal_regex: 'order (?P<items>\d+)(?P<rush> now)?'}
result:
  summary: "{{ session }}|{{ turn }}|{{ context }}|{{ match.items }}|{{ match.rush }}|\
    {{ attachments | join }}|{{ skills }}|{{ goal[:8] }}"
"""
    first = result(session.play(scenario, "order 12", context="{{ 1 + 1 }}"))
    assert first["summary"] == "main|1|{{ 1 + 1 }}|12||a.txt|[]|order 12"
    second = result(session.play(scenario, "order 34 now"))
    assert second["summary"] == "main|2||34| now|a.txt|[]|order 34"


def test_structured_context_is_text(session):
    events = session.play("result: {summary: '{{ context }}'}", context={"a": ["é", 1]})
    assert result(events)["summary"] == '{"a": ["é", 1]}'


def test_write_makes_folders_and_keeps_bytes(session):
    session.play(r"""
steps:
  - write: {path: "a/b/{{ session }}.csv", text: "x,{{ turn }}\r\n"}
  - write: {path: raw, base64: "AP\n8K"}
  - write: {path: empty, text: ""}
result: {artifacts: [a/b/main.csv, raw, empty, missing, a, ./raw]}
""")
    delivered = {item["filename"]: content(session, item) for item in session.artifacts()}
    assert delivered == {"main.csv": b"x,1\r\n", "raw": b"\x00\xff\n", "empty": b""}
    assert len(session.artifacts()) == 3


def test_a_second_write_is_an_edit(session_v2):
    events = session_v2.play("steps: [write: &w {path: a, text: b}, write: *w]")
    changes = [p["facts"]["files"][0]["change"] for p in payloads(events, "activity")]
    assert changes == ["created", "edited"]


@pytest.mark.parametrize(("generation", "kind"), [(1, "PNG"), (2, "WEBP")])
def test_files_beside_the_scenario(tmp_path, generation, kind):
    Image.new("RGB", (40, 30)).save(tmp_path / "page.jpg")
    (tmp_path / "table.csv").write_bytes(b"{{ as is }}\r\n")
    (tmp_path / "s.yaml").write_text("""steps:
  - screenshot:
  - screenshot: {from: page.jpg}
  - write: {path: copy.csv, from: table.csv}
  - screenshot: {from: table.csv}
result: {artifacts: [copy.csv]}
""")
    with MockComputer(tmp_path) as server:
        session = Session(server.project(), generation=generation)
        session.run("[scenario:s]")
        events = session.follow()
        assert content(session, session.artifacts()[0]) == b"{{ as is }}\r\n"
    shots = payloads(events, "screenshot") + payloads(events, "frame")
    pictures = [Image.open(io.BytesIO(base64.b64decode(shot["data"]))) for shot in shots]
    assert [(p.format, p.size) for p in pictures] == [(kind, (1280, 720)), (kind, (40, 30))]
    assert result(events)["summary"].startswith(f"{tmp_path}/s.yaml:5: `from` gives a file that")


def png(width, height):
    saved = io.BytesIO()
    Image.new("RGB", (width, height), "red").save(saved, "PNG")
    return saved.getvalue()


def png_that_claims(width, height):
    small = png(1, 1)
    header = b"IHDR" + struct.pack(">II", width, height) + small[24:29]
    return small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:]


def png_with_a_broken_chunk():
    saved = io.BytesIO()
    Image.new("RGB", (200, 200)).save(saved, "PNG", compress_level=0)
    before, _, after = saved.getvalue().rpartition(b"IDAT")
    return before + bytes(4) + after


def screenshot_of(data):
    return f"steps: [screenshot: {{base64: {base64.b64encode(data).decode()}}}]"


@pytest.mark.parametrize(
    ("generation", "size", "kind"),
    [(1, (120, 20_000), "PNG"), (2, (200, 16_383), "WEBP")],
)
def test_a_large_picture_is_sent_whole(project, generation, size, kind):
    events = Session(project, generation=generation).play(screenshot_of(png(*size)))
    (shot,) = payloads(events, "screenshot") + payloads(events, "frame")
    picture = Image.open(io.BytesIO(base64.b64decode(shot["data"])))
    assert (picture.format, picture.size) == (kind, size)
    assert picture.convert("RGB").getpixel((size[0] - 1, size[1] - 1)) == pytest.approx(
        (255, 0, 0), abs=8
    )


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: png(10, 16_384), "is 10 by 16,384 pixels, and a frame has at most 16,383 a side."),
        (lambda: png_that_claims(14_000, 14_000), "has too many pixels to decode."),
        (lambda: png(200, 200)[:-100], "isn't a picture."),
        (lambda: png(2000, 2000)[:-100], "isn't a picture."),
        (png_with_a_broken_chunk, "isn't a picture."),
    ],
    ids=["tall", "huge", "cut", "large and cut", "broken"],
)
def test_a_picture_that_cannot_be_sent_ends_the_turn_with_the_cause(session_v2, make, cause):
    summary = result(session_v2.play(screenshot_of(make())))["summary"]
    assert summary.endswith(f"`base64` gives a file that {cause}")


def shown(session, image, file_format, **options):
    saved = io.BytesIO()
    image.save(saved, file_format, **options)
    events = session.play(screenshot_of(saved.getvalue()))
    (shot,) = payloads(events, "screenshot") + payloads(events, "frame")
    picture = Image.open(io.BytesIO(base64.b64decode(shot["data"])))
    assert (shot["width"], shot["height"]) == picture.size
    return picture.convert("L")


def test_a_rotated_photo_is_upright(any_session):
    image, exif = Image.new("L", (40, 20)), Image.Exif()
    image.paste(255, (0, 0, 20, 20))
    exif[ExifTags.Base.Orientation] = 6  # its left side is the top
    picture = shown(any_session, image, "JPEG", exif=exif)
    assert picture.size == (20, 40)
    assert [picture.getpixel((15, y)) for y in (5, 35)] == pytest.approx([255, 0], abs=8)


@pytest.mark.parametrize("file_format", ["PNG", "TIFF"])
def test_16_bit_grey_keeps_its_shades(any_session, file_format):
    picture = shown(any_session, Image.new("I;16", (8, 8), 0x4040), file_format)
    assert picture.getpixel((4, 4)) == pytest.approx(0x40, abs=3)


def test_downloads_land_now_later_or_without_a_session(session, project):
    session.play("""steps:
  - download: {filename: now.txt, text: now}
  - download: {filename: late.txt, text: "{{ session }}", after: 5s}
  - download: {filename: lost.txt, text: lost, orphan: true}
""")
    project.advance("4999ms")
    assert [(a["filename"], a["created_by"]) for a in session.artifacts()] == [
        ("now.txt", "download")
    ]
    project.advance("1ms")
    assert content(session, session.artifacts()[0]) == b"main"
    orphans = ok(project.http.get("/downloads/orphans"))["orphans"]
    assert [orphan["filename"] for orphan in orphans] == ["lost.txt"]


def test_a_late_download_outlives_its_session_as_an_orphan(session, project):
    session.play("steps: [download: {filename: late.txt, text: x, after: 5s}]")
    ok(project.http.delete(session.root))
    project.advance("5s")
    assert len(ok(project.http.get("/downloads/orphans"))["orphans"]) == 1


def test_usage_adds_up_until_it_passes_the_budget(any_session):
    scenario = """steps:
  - repeat: 9
    steps:
      - usage: {input_tokens: 1, output_tokens: 2, cache_read_tokens: 3, cache_write_tokens: 4, cost: 0.1}
"""  # noqa: E501
    ended = result(any_session.play(scenario, constraints={"max_tokens": 20}))
    assert ended["terminal_reason"] == "budget"
    assert list(ended["usage"]["llm"].values()) == [3, 6, 9, 12, 30]
    assert ended["usage"]["cost"]["total"] == 0.3


def test_a_question_keeps_its_text_and_binds_the_answer(session):
    asked = session.play("""steps:
  - ask: {question: "Sure?", options: [yes, no], context: 1.10, as: first}
  - ask: Why, {{ first }}?
result: {summary: "{{ first }} {{ answer }}"}
""")[-1]["payload"]
    assert (asked["options"], asked["context"]) == (["yes", "no"], "1.10")
    answer(session, "{{ goal }}")
    assert session.follow()[-1]["payload"]["question"] == "Why, {{ goal }}?"
    answer(session, "because")
    assert result(session.follow())["summary"] == "{{ goal }} because"


def test_on_v2_a_question_delivers_the_files_so_far(session_v2):
    asked = session_v2.play("""
steps: [write: {path: a, text: "1"}, ask: More, write: {path: "{{ answer }}", text: "2"}]
result: {artifacts: [a, "{{ answer }}"]}
""")
    assert [file["relative_path"] for file in result(asked)["artifacts"]] == ["a"]
    answer(session_v2, "b")
    assert [file["relative_path"] for file in result(session_v2.follow())["artifacts"]] == [
        "a",
        "b",
    ]


def test_each_steer_is_taken_once_even_if_it_came_early(any_session, project):
    any_session.start("""steps:
  - hold: go
  - wait_for_steer: {as: first}
  - reasoning: "{{ first }}"
  - wait_for_steer: {as: second}
  - reasoning: "{{ second }} of {{ steers | length }}"
""")
    steer(any_session, "left")
    project.open_gate("go")
    assert said(any_session.history()) == ["left"]
    steer(any_session, "right")
    assert said(any_session.history()) == ["left", "right of 2"]


def test_memory_lasts_until_a_reset(any_session):
    scenario = """
steps: [remember: {seen: "{{ memory.seen | default('') }}x", list: [1.10]}]
result: {summary: "{{ memory.seen }} {{ memory.list[0] }}"}
"""
    summaries = [result(any_session.play(scenario))["summary"] for _ in range(2)]
    ok(any_session.post("reset"))
    summaries.append(result(any_session.play(scenario))["summary"])
    assert summaries == ["x 1.10", "xx 1.10", "x 1.10"]


def test_emit_passes_anything_but_what_v2_never_sends(any_session):
    events = any_session.play("""steps:
  - emit: {type: plan.made, payload: {n: 1, ok: true, who: "{{ session }}", code: 007}}
  - emit: {type: command, payload: {command: ls}}
  - emit: {type: bare}
""")
    assert payloads(events, "plan.made") == [{"n": 1, "ok": True, "who": "main", "code": "007"}]
    assert payloads(events, "bare") == [{}]
    assert ("command" in types(events)) == (any_session.generation == 1)


def test_branches_and_nested_repeats(session):
    events = session.play("""steps:
  - repeat: 2
    steps:
      - repeat: 3
        steps:
          - if: index is odd
            then: [reasoning: "odd {{ index }}"]
            else: [reasoning: even]
      - reasoning: outer {{ index }}
  - {repeat: 0, steps: [reasoning: never]}
  - reasoning: "{{ index is defined }}"
""")
    inner = ["odd 1", "even", "odd 3"]
    assert said(events) == [*inner, "outer 1", *inner, "outer 2", "False"]


@pytest.mark.parametrize(
    ("given", "finish", "pair"),
    [
        ("{}", "{}", ("ok", "completed")),
        ("{status: failed}", "{}", ("failed", "error")),
        ("{status: partial}", "{}", ("partial", "budget")),
        ("{terminal_reason: canceled}", "{}", ("partial", "canceled")),
        ("{terminal_reason: moon_fell}", "{}", ("failed", "moon_fell")),
        ("{status: partial, terminal_reason: completed}", "{}", ("partial", "completed")),
        ("{status: failed}", "{terminal_reason: completed}", ("ok", "completed")),
    ],
)
def test_status_and_reason_imply_each_other(session, given, finish, pair):
    ended = result(session.play(f"steps: [finish: {finish}]\nresult: {given}"))
    assert (ended["status"], ended["terminal_reason"]) == pair


def test_finish_ends_the_turn_and_overrides_only_its_keys(session):
    events = session.play("""
steps:
  - write: {path: a, text: a}
  - {repeat: 5, steps: [finish: {summary: "Early, at {{ index }}", artifacts: []}]}
  - reasoning: never
result: {summary: Late, artifacts: [a], findings: {count: 2, who: "{{ session }}"}}
""")
    ended = result(events)
    assert (said(events), ended["summary"], ended["artifacts"]) == ([], "Early, at 1", [])
    assert ended["findings"] == [{"key": "count", "value": 2}, {"key": "who", "value": "main"}]


def test_a_turn_cut_short_delivers_what_exists(any_session):
    any_session.play("""
steps: [ask: Name, write: {path: "{{ answer }}", text: x}, hold: never]
result: {summary: Finished, artifacts: ["{{ answer }}", "{{ unbound }}", missing]}
""")
    answer(any_session, "draft.txt")
    any_session.history()
    cancel(any_session)
    ended = result(any_session.follow("result"))
    assert ended["summary"] == "The turn was canceled."
    assert [file["relative_path"] for file in ended["artifacts"]] == ["draft.txt"]


@pytest.mark.parametrize(
    ("ending", "place", "cause"),
    [
        ("  - step: '{{ gaol }}'", 4, "`gaol` is undefined. Did you mean `goal`?"),
        ("  - if: true\n    then:\n      - visit: '{{ answer }}'", 6, "`answer` is undefined"),
        ("  - {if: memory.x, then: []}", 4, "the key `x` is undefined"),
        ("  - write: {path: ../out, text: x}", 4, "inside the working directory"),
        ("  - write: {path: attachments/a, text: x}", 4, "inside the working directory"),
        ("  - write: {path: kept/below, text: x}", 4, "`kept/below` can't be written"),
        ("  - write: {path: '', text: x}", 4, "`path` is blank"),
        ("  - write: {path: out/, text: x}", 4, "names a folder"),
        ("  - download: {filename: a/b, text: x}", 4, "one file name"),
        ("  - finish:\n      summary: '{{ x }}'", 5, "`x` is undefined"),
        ("learn: {name: '{{ goal }}'}", 4, "no skill can be called"),
    ],
)
def test_a_step_that_fails_ends_the_turn_with_its_place(session, caplog, ending, place, cause):
    scenario = (
        f"result: {{artifacts: [kept]}}\nsteps:\n  - write: {{path: kept, text: x}}\n{ending}"
    )
    ended = result(session.play(scenario))
    assert (ended["status"], ended["terminal_reason"]) == ("failed", "error")
    assert ended["summary"].startswith(f"for-main:{place}: ")
    assert cause in ended["summary"]
    assert ended["summary"] in caplog.text
    assert len(ended["artifacts"]) == 1


def test_too_many_steps_fail_the_turn(session, monkeypatch):
    monkeypatch.setattr("mock_computer.scenario.playing.playback.MAX_STEPS", 1000)
    assert result(session.play("steps: [{repeat: 999, steps: [wait: 0]}]"))["status"] == "ok"
    ended = result(session.play("steps: [{repeat: 1000, steps: [wait: 0]}]"))
    assert "has played 1,000 steps" in ended["summary"]


def test_a_long_run_of_steps_lets_other_requests_in(session):
    session.start("steps: [{repeat: 999999999, steps: [{if: goal, then: []}]}]")
    cancel(session)
    assert result(session.follow())["terminal_reason"] == "canceled"


@pytest.mark.parametrize(
    ("kind", "status"),
    [("lose_terminal", 409), ("reject_tokens", 401), ("expire_lease", 403), ("lose_sandbox", 404)],
)
def test_incidents_strike_the_sessions_computer(session, project, kind, status):
    session.start(f"steps: [incident: {kind}]")
    project.advance(0)
    assert project.http.post(f"{session.root}/exec", json={"command": ":"}).status_code == status


def test_learn_follows_the_scenario(session, project):
    session.play(
        "learn: {name: 'skill-{{ turn }}', body: 'Use {{ context }}', takes: 3s}", context="x"
    )
    ok(project.http.post(f"{session.v1}/learn", json={}), 202)
    assert ok(project.http.get("/v1/skills/drafts"))["drafts"] == []
    project.advance("3s")
    draft = ok(project.http.get("/v1/skills/skill-1/versions/1"))
    assert draft["body"] == "Use x"


def test_a_named_file_that_is_missing_is_left_out_and_logged(session, caplog):
    events = session.play("steps: [write: {path: a, text: x}]\nresult: {artifacts: [./a, out.cvs]}")
    assert [file["relative_path"] for file in events[-1]["payload"]["artifacts"]] == ["a"]
    assert caplog.messages == ["Scenario for-main names 'out.cvs', which isn't a working file."]
