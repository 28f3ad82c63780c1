"""A Computer's skills, and the author runs that draft them."""

import pytest

from tests.support import Session, bearer, ok, problem, stream, types
from tests.support.data_host import START, ask, at, hold

V1 = "/v1/sessions/main"
SKILL = "/v1/skills/book"
BODY = "---\nname: book\ndescription: Books a flight\n---\nOpen the site.\n"
SLOW = "learn: {takes: 1m}"


def register(http, **fields):
    body = {"name": "book", "skill_md": BODY, "reason": "It worked", **fields}
    return http.post(f"{V1}/skills", json=body)


def activate(http, version):
    return http.post(f"{SKILL}/activate", json={"version": version})


def statuses(http):
    return [version["status"] for version in ok(http.get(f"{SKILL}/versions"))["versions"]]


def author(http, action, **body):
    return ok(http.post(f"{V1}/{action}", json=body), 202)


def author_stream(http, run, cursor=None, **arguments):
    return stream(http, f"{V1}/skills/author/{run['author_id']}/events", cursor, **arguments)


def authored(http, run):
    with author_stream(http, run) as events:
        return list(events)[-1]["payload"]


def hand_off(session):
    session.set_controller("human")
    return f"main:{session.set_controller('agent')['epoch']}"


@pytest.fixture
def two_drafts(http, session):
    return [ok(register(http, skill_md=body))["draft"] for body in (BODY, "Second")]


def test_registering_makes_a_pending_draft(http, session):
    draft = ok(register(http, origin="imported", tainted=True), 200)["draft"]
    assert draft == {
        "name": "book",
        "version": 1,
        "status": "pending",
        "created_at": START,
        "activated_at": None,
        "reason": "It worked",
        "origin": "imported",
        "tainted": True,
        "body": BODY,
    }
    assert ok(http.get("/v1/skills/drafts")) == {"drafts": [draft]}
    assert ok(http.get(f"{SKILL}/versions/1")) == draft
    assert ok(http.get("/v1/skills")) == {"skills": []}


def test_versions_are_immutable_and_belong_to_the_computer(project, http, session, two_drafts):
    ok(http.delete(f"{session.root}?clean=true"))
    project.incident("restart_services")
    assert [(draft["version"], draft["body"]) for draft in two_drafts] == [(1, BODY), (2, "Second")]
    for path in ("/v1/skills/versions", f"{SKILL}/versions"):
        assert ok(http.get(path)) == {"versions": two_drafts}


@pytest.mark.parametrize(
    "fields",
    [
        *({"name": name} for name in ("", "a/b", "..", "x" * 65, "drafts", "versions")),
        {"skill_md": ""},
        {"reason": None},
        {"tainted": "no"},
    ],
    ids=str,
)
def test_a_bad_field_of_a_new_skill_is_named(http, session, fields):
    (name,) = fields
    assert f"`{name}`" in problem(register(http, **fields), 400, "invalid-field")


@pytest.mark.parametrize("field", ["skill_md", "reason", "name", "origin"])
def test_a_skill_that_holds_a_secrets_value_is_refused(http, session, field):
    session.run(secrets={"PASSWORD": "PASS"})
    detail = problem(register(http, **{field: "a-PASS-b"}), 422, "secret-in-skill")
    assert "$PASSWORD" in detail
    assert ok(http.get("/v1/skills/versions")) == {"versions": []}
    ok(register(http, skill_md="Log in with $PASSWORD."))


def test_an_active_skill_is_listed_and_has_a_body(project, http, two_drafts):
    project.advance("1m")
    active = two_drafts[0] | {"status": "active", "activated_at": at("00:01:00")}
    assert ok(activate(http, 1), 200) == active
    skill = {
        "name": "book",
        "description": "Books a flight",
        "origin": "learned",
        "enabled": True,
        "switchable": True,
    }
    assert active["origin"] == "authored"  # a version's origin is a different field
    assert ok(http.get("/v1/skills")) == {"skills": [skill]}
    assert ok(http.get(SKILL)).items() >= (skill | {"body": BODY}).items()
    assert ok(http.get("/v1/skills/drafts")) == {"drafts": two_drafts[1:]}


def test_one_version_is_active_at_a_time(http, two_drafts):
    ok(activate(http, 1))
    ok(activate(http, 2))
    assert (statuses(http), ok(http.get(SKILL))["body"]) == (["inactive", "active"], "Second")
    ok(http.post(f"{SKILL}/deactivate"), 200)
    assert (statuses(http), ok(http.get("/v1/skills"))["skills"]) == (["inactive"] * 2, [])


def test_a_deleted_version_stays_deleted_and_keeps_its_number(http, two_drafts):
    ok(activate(http, 2))
    ok(http.delete(f"{SKILL}/versions/2"))
    problem(activate(http, 2), 422, "invalid-transition")
    assert ok(register(http))["draft"]["version"] == 3
    assert statuses(http) == ["pending", "deleted", "pending"]


def test_a_version_sent_as_text_is_refused_with_the_reason(http, two_drafts):
    detail = problem(activate(http, "1"), 400, "invalid-field")
    assert "`version`" in detail
    assert "0.3.18" in detail
    for version in (1.5, True, None):
        problem(activate(http, version), 400, "invalid-field")


def test_what_does_not_exist_is_not_found(http, two_drafts):
    for response in (
        *(http.get(f"/v1/skills/none{path}") for path in ("", "/versions", "/versions/1")),
        *(http.get(f"{SKILL}/versions/{number}") for number in (0, -1, 3)),
        http.get(SKILL),
        http.delete(f"{SKILL}/versions/3"),
        activate(http, 3),
        http.post("/v1/skills/none/deactivate"),
        http.put("/v1/skills/none/enabled", json={"enabled": True}),
    ):
        problem(response, 404, "not-found")


def test_run_takes_only_active_skills(http, session, two_drafts):
    for name in ("none", "book"):
        refusal = session.post("run", goal="a", skills=[name])
        assert f"`{name}`" in problem(refusal, 400, "invalid-field")
    ok(activate(http, 1))
    events = session.play("result: {summary: '{{ skills[0] }}'}", skills=["book"])
    assert events[-1]["payload"]["summary"] == "book"


def test_the_switch_is_the_skills_whichever_version_is_active(http, session, two_drafts):
    ok(activate(http, 1))
    assert ok(http.put(f"{SKILL}/enabled", json={"enabled": False}), 200)["changed"] is True
    ok(register(http))
    for version in (1, 2, 3):
        ok(activate(http, version))
        assert ok(http.get(SKILL))["enabled"] is False
    refusal = session.post("run", goal="a", skills=["book"])
    assert "enable" in problem(refusal, 400, "invalid-field")
    ok(http.put(f"{SKILL}/enabled", json={"enabled": True}))
    ok(activate(http, 1))
    session.run(skills=["book"])


def test_learn_drafts_from_the_finished_turn_on_a_stream_of_its_own(http, session):
    turn = session.play("steps: []", "Book a flight ")
    run = author(http, "learn", scaffold="Outline")
    assert run.keys() == {"author_session", "author_id", "task_id"}
    assert run["author_session"] == run["author_id"]
    with author_stream(http, run, headers=bearer(session.token)) as opened:
        *progress, result = opened
    assert (result["type"], result["terminal"]) == ("result", True)
    assert "result" not in types(progress)
    assert result.keys() == turn[-1].keys()
    assert result["task_id"] == run["task_id"] != turn[0]["task_id"]
    assert result["payload"]["terminal_reason"] == "draft_registered"
    draft = result["payload"]["author"]["draft"]
    assert ok(http.get("/v1/skills/drafts")) == {"drafts": [draft]}
    assert draft["name"] == "book-a-flight"
    assert session.history() == turn


@pytest.mark.parametrize("goal", ["Drafts", "versions!", "报告", "x" * 200, "a\n---\nb: {{ c }}"])
def test_any_goal_yields_a_skill_that_can_be_fetched(http, session, goal):
    session.play("steps: []", goal)
    draft = authored(http, author(http, "learn"))["author"]["draft"]
    ok(http.post(f"/v1/skills/{draft['name']}/activate", json={"version": 1}))
    assert goal in ok(http.get(f"/v1/skills/{draft['name']}"))["body"]


@pytest.mark.parametrize(
    ("outcome", "extra"),
    [("clarification_requested", {"questions": ["Which site?"]}), ("not_reusable", None)],
)
def test_other_outcomes_register_nothing(http, session, outcome, extra):
    questions = ", questions: ['Which site?']" if extra else ""
    session.play(f"learn: {{outcome: {outcome}{questions}}}")
    result = authored(http, author(http, "learn"))
    assert (result["terminal_reason"], result.get("author")) == (outcome, extra)
    assert ok(http.get("/v1/skills/drafts")) == {"drafts": []}


def test_learn_needs_a_turn_teach_a_handoff_and_refine_a_version(http, session):
    problem(http.post(f"{V1}/learn"), 404, "task-not-found")
    problem(http.post(f"{V1}/teach", json={"goal": "a"}), 404, "handoff-not-found")
    body = {"name": "book", "version": 1, "guidance": "Shorter"}
    problem(http.post(f"{V1}/refine", json=body), 404, "not-found")


def test_teach_drafts_from_the_named_handoff_or_the_latest(http, session):
    first, latest = hand_off(session), hand_off(session)
    assert author(http, "teach", goal="Log in")["handoff_id"] == latest
    run = author(http, "teach", goal="Log in", handoff_id=first, clarifications=[{"a": "b"}])
    assert run["handoff_id"] == first
    assert authored(http, run)["author"]["draft"]["version"] == 2
    unknown = http.post(f"{V1}/teach", json={"goal": "a", "handoff_id": "main:1"})
    problem(unknown, 404, "handoff-not-found")


def test_an_author_event_names_the_secrets_that_were_removed(http, session):
    session.run(secrets={"KEY": "hunter2"})
    hand_off(session)
    with author_stream(http, author(http, "teach", goal="Type hunter2")) as events:
        first = next(events)
    assert (first["payload"]["text"], first["redactions"]) == ("Type $KEY", ["KEY"])


def test_refine_adds_a_version_and_leaves_its_base(http, two_drafts):
    run = author(http, "refine", name="book", version=1, guidance="Prefer aisle seats.")
    draft = authored(http, run)["author"]["draft"]
    assert (draft["name"], draft["version"]) == ("book", 3)
    assert draft["body"].startswith(BODY)
    assert "Prefer aisle seats." in draft["body"]
    assert ok(http.get(f"{SKILL}/versions/1")) == two_drafts[0]


@pytest.mark.parametrize("begin", [hold, ask])
def test_teach_and_refine_work_during_a_turn(http, session, two_drafts, begin):
    hand_off(session)
    begin(session)
    refine = {"name": "book", "version": 1, "guidance": "a"}
    for run in (author(http, "teach", goal="a"), author(http, "refine", **refine)):
        assert authored(http, run)["terminal_reason"] == "draft_registered"


def test_a_session_has_one_author_run_at_a_time(project, http, session, two_drafts):
    hand_off(session)
    session.play(SLOW)
    run = author(http, "learn")
    body = {"goal": "a", "name": "book", "version": 1, "guidance": "a"}
    for action in ("learn", "teach", "refine"):
        problem(http.post(f"{V1}/{action}", json=body), 409, "author-in-flight")
    ok(http.post(f"{Session(project, 'other').v1}/refine", json=body), 202)
    with author_stream(http, run) as events:
        project.advance("1m")
        assert list(events)[-1]["ts"] == at("00:01:00")
    assert author(http, "learn")["author_id"] != run["author_id"]


def test_an_author_run_never_makes_the_session_busy(http, session):
    session.play(SLOW)
    author(http, "learn")
    assert session.status()["state"] == "idle"
    assert session.play("steps: []")[-1]["payload"]["status"] == "ok"


def test_a_canceled_author_run_ends_once_and_drafts_nothing(project, http, session):
    session.play(SLOW)
    run = author(http, "learn")
    for _ in range(2):
        ok(http.post(f"{V1}/skills/author/{run['author_id']}/cancel"))
    project.advance("1h")
    with author_stream(http, run) as opened:
        events = list(opened)
    assert types(events).count("result") == 1
    assert events[-1]["payload"]["terminal_reason"] == "canceled"
    assert ok(http.get("/v1/skills/drafts")) == {"drafts": []}


def test_an_author_stream_resumes_and_has_nothing_after_its_result(http, session):
    session.play("steps: []")
    run = author(http, "learn")
    with author_stream(http, run) as opened:
        events = list(opened)
    for seen, expected in ((events[-2], events[-2:]), (events[-1], [])):
        with author_stream(http, run, seen["event_id"]) as opened:
            assert list(opened) == expected


def test_an_author_run_is_found_only_in_its_own_session(project, http, session):
    session.play("steps: []")
    path = f"{Session(project, 'other').v1}/skills/author/{author(http, 'learn')['author_id']}"
    problem(http.get(f"{path}/events"), 404, "author-not-found")
    problem(http.post(f"{path}/cancel"), 404, "author-not-found")
