"""What is asked of a release once, and of every later version in the tests."""

import json
import re
from contextlib import suppress
from pathlib import Path

from tests.support import CUT, Session, admin, ok, problem
from tests.support.calls import play_out
from tests.support.restarts import Project, Store

HERE = Path(__file__).parent
RELEASES = sorted(path.parent for path in HERE.glob("*/surface.jsonl"))


def read(path):
    """A recording has one named entry on each line."""
    return dict(map(json.loads, path.read_text().splitlines()))


def known_part(now, before):
    """`now` without the keys that were added since `before`."""
    if isinstance(now, dict) and isinstance(before, dict):
        return {key: known_part(value, before[key]) for key, value in now.items() if key in before}
    if isinstance(now, list) and isinstance(before, list) and len(now) == len(before):
        return list(map(known_part, now, before))
    return now


def play(project, scenario, generation):
    """All that a client sees of a scenario's turn."""
    session = Session(project, generation=generation)
    ok(session.http.put(f"{session.v1}/files?path=orders.csv", content=b"1,[scenario:commands]\n"))
    run = {"goal": f"[scenario:{scenario}]", "secrets": {"PASSWORD": "hunter2"}}
    with suppress(*CUT):
        session.post("run", **run)
    if not ok(session.get("/turns"))["turns"]:
        session.run(**run)
    project.open_gate("released")
    try:
        events = play_out(session)
    except AssertionError:  # a scenario may stop its sandbox, and then no events can be read
        problem(session.get(), 404, "sandbox-not-found")
        return "The sandbox stopped."
    project.advance("2s")
    for event in events:
        event["payload"].pop("data", None)  # a picture's bytes depend on Pillow's version
    return {
        "events": [[e["event_id"], e["ts"], e["type"], e["payload"]] for e in events],
        "artifacts": [[a["filename"], _content(session, a)] for a in session.artifacts()],
        "faults": ok(admin(project, "GET", "/faults"))["faults"],
    }


def _content(session, artifact):
    return session.http.get(f"{session.v1}/artifacts/{artifact['id']}").text


def stored_projects(server):
    listed = ok(server.client("none").get("/__mock/projects"))["projects"]
    return [Project(server, info) for info in listed]


def read_everything(server):
    """Every answer about the stored state of a server, by project and path."""
    answers = {}
    for project in stored_projects(server):
        for http, path in _places(server, project):
            response = http.get(path)
            assert response.is_success, (path, response.text)
            # The port, the folder and the times of its files differ from one copy to the next.
            text = response.text.replace(response.url.netloc.decode(), "HOST")
            text = text.replace(str(server.folder.resolve()), "DATA")
            text = re.sub(rf"(localhost|lvh\.me):{response.url.port}", r"\1:PORT", text)
            text = re.sub(r'"(mtime|modified_at)":"[^"]*"', r'"\1":""', text)
            is_json = response.headers["content-type"] == "application/json"
            answers[f"{project.id} {path}"] = json.loads(text) if is_json else text
    return answers


def _places(server, project):
    http, store = project.http, Store(server, project)
    paths = [f"/__mock/projects/{project.id}", "/sessions", "/downloads/orphans", "/state"]
    paths += ["/v1/skills", "/v1/skills/versions"]
    for name in (session["name"] for session in ok(http.get("/sessions"))["sessions"]):
        v1, agent = f"/v1/sessions/{name}", f"/{name[:2]}/sessions/{name}/agent"
        paths += [agent, f"{agent}/turns", f"{agent}/events/page", f"/sessions/{name}/tabs"]
        paths += [f"{v1}/{tail}" for tail in ("control", "handoffs", "artifacts", "files/list")]
        paths += [f"{v1}/files?path=attachments/in.txt"]
        artifacts = ok(http.get(f"{v1}/artifacts"))["artifacts"]
        paths += [f"{v1}/artifacts/{artifact['id']}" for artifact in artifacts]
    yield from ((http, path) for path in paths)
    yield project.portal, f"/v1/computers/{project.computer['id']}"
    yield store.http, f"{store.objects}?prefix={store.prefix}"
    for item in store.listing():
        yield store.http, store.path(item["name"].removeprefix(store.prefix))
