import re

import httpx
import jsonschema
import pytest
import schemathesis

from mock_computer.domain.operations import OPERATIONS, STREAMS
from tests.support import ok, problem

# Pine's routes, by operation. `S` stands for /sessions/{name}.
ROUTES = """
sessions.create POST /sessions | sessions.list GET /sessions | sessions.get GET S
sessions.destroy DELETE S | sessions.epoch GET S/epoch | sessions.focus POST S/focus
health GET /health | metrics GET /metrics | exec POST S/exec
terminal.recreate POST S/terminal/recreate
agent.run POST /v1S/agent/run | agent.steer POST /v1S/agent/steer
agent.answer POST /v1S/agent/answer | agent.cancel POST /v1S/agent/cancel
agent.reset POST /v1S/agent/reset | agent.status GET /v1S/agent
agent.result GET /v1S/agent/result | agent.events GET /v1S/agent/events
agent.turns GET /v1S/agent/turns | agent.events_page GET /v1S/agent/events/page
agent.run.v2 POST /v2S/agent/run | agent.steer.v2 POST /v2S/agent/steer
agent.answer.v2 POST /v2S/agent/answer | agent.cancel.v2 POST /v2S/agent/cancel
agent.reset.v2 POST /v2S/agent/reset | agent.status.v2 GET /v2S/agent
agent.wait.v2 GET /v2S/agent/turns/{turn_id} | agent.events.v2 GET /v2S/agent/events
agent.turns.v2 GET /v2S/agent/turns | agent.events_page.v2 GET /v2S/agent/events/page
control.get GET /v1S/control | control.update PATCH /v1S/control
control.events GET /v1S/control/events | control.notify POST /v1S/control/notify
control.desktop_token POST /v1S/desktop-token
handoffs.list GET /v1S/handoffs | handoffs.get GET /v1S/handoffs/{id}
files.list GET /v1S/files/list | files.read GET /v1S/files | files.write PUT /v1S/files
artifacts.list GET /v1S/artifacts | artifacts.upload POST /v1S/artifacts
artifacts.read GET /v1S/artifacts/{id} | artifacts.zip GET /v1S/artifacts/zip
orphans.list GET /downloads/orphans | orphans.claim POST /downloads/orphans/{guid}/claim
orphans.discard DELETE /downloads/orphans/{guid}
tabs.list GET S/tabs | tabs.create POST S/tabs | tabs.update PATCH S/tabs/{target_id}
tabs.close DELETE S/tabs/{target_id} | drive.observe POST /v1S/observe
drive.computer_use POST /v1S/computer-use | drive.upload_file POST /v1S/upload_file
author.learn POST /v1S/learn | author.teach POST /v1S/teach | author.refine POST /v1S/refine
author.events GET /v1S/skills/author/{author_id}/events
author.cancel POST /v1S/skills/author/{author_id}/cancel
author.learn.v2 POST /v2S/learn | author.teach.v2 POST /v2S/teach
author.refine.v2 POST /v2S/refine | author.events.v2 GET /v2S/skills/author/{author_id}/events
author.cancel.v2 POST /v2S/skills/author/{author_id}/cancel
skills.register POST /v1S/skills | skills.list GET /v1/skills | skills.get GET /v1/skills/{name}
skills.drafts GET /v1/skills/drafts | skills.all_versions GET /v1/skills/versions
skills.versions GET /v1/skills/{name}/versions
skills.version GET /v1/skills/{name}/versions/{version}
skills.delete_version DELETE /v1/skills/{name}/versions/{version}
skills.activate POST /v1/skills/{name}/activate
skills.deactivate POST /v1/skills/{name}/deactivate
skills.set_enabled PUT /v1/skills/{name}/enabled
portal.control_token POST /v1/control-token | portal.locations GET /v1/locations
portal.policy GET /v1/project-policy | computers.register POST /v1/computers
computers.get GET /v1/computers/{id} | computers.delete DELETE /v1/computers/{id}
computers.attach POST /v1/computers/{id}/attach-credentials
sandboxes.create POST /computer-sandboxes | sandboxes.get GET /sandboxes/{id}
sandboxes.delete DELETE /sandboxes/{id} | sandboxes.stop POST /sandboxes/{id}/stop
sandboxes.pause POST /sandboxes/{id}/pause | sandboxes.resume POST /sandboxes/{id}/resume
sandboxes.idle_timeout PUT /sandboxes/{id}/idle-timeout
bind.pubkey GET /v1/coord/bind-pubkey | bind POST /v1/coord/bind
state.capture POST /v1/coord/capture | state.finish POST /v1/coord/finish | state.get GET /state
capabilities GET /v1/capabilities | store.token POST /v1/computers/{id}/artifacts/token
store.list GET /storage/v1/b/{bucket}/o | store.read GET /storage/v1/b/{bucket}/o/{object}
store.delete DELETE /storage/v1/b/{bucket}/o/{object}
store.start_upload POST /upload/storage/v1/b/{bucket}/o
store.upload PUT /upload/storage/v1/b/{bucket}/o
store.copy POST /storage/v1/b/{bucket}/o/{object}/rewriteTo/b/{target_bucket}/o/{target}
store.link POST /v1/artifacts/links | store.read_link GET /a/{link}
"""
EXPECTED = [
    (name, method, path.replace("S", "/sessions/{name}"))
    for name, method, path in map(str.split, re.split(r"[|\n]", ROUTES.strip()))
]


@pytest.fixture(scope="module")
def document(server):
    return ok(httpx.get(f"{server.url}/openapi.json", timeout=120))


def entries(document):
    return {
        entry["operationId"]: (method.upper(), path, entry)
        for path, methods in document["paths"].items()
        for method, entry in methods.items()
    }


def test_the_document_is_valid(document):
    schemathesis.openapi.from_dict(document).validate()


def test_every_operation_is_documented_under_its_name(document):
    documented = entries(document)
    assert [(name, *documented[name][:2]) for name, _, _ in EXPECTED] == EXPECTED
    pines = {name.removesuffix(".v2") for name in documented if not name.startswith("admin.")}
    assert pines == OPERATIONS


def test_every_operation_is_served(project):
    for _, method, path in EXPECTED:
        response = project.http.request(method, re.sub(r"{\w+}", "1", path))
        assert "no such route" not in response.text
        assert response.status_code < 500
        assert response.status_code != 405
    problem(project.http.get("/sessions/1/nonsense"), 404, "not-found")


def test_bodies_and_answers_have_real_schemas(document):
    def resolved(schema):
        return document["components"]["schemas"][schema["$ref"].rpartition("/")[2]]

    documented = entries(document)
    run = documented["agent.run"][2]
    assert resolved(run["requestBody"]["content"]["application/json"]["schema"])["required"] == [
        "goal"
    ]
    assert (
        "task_id"
        in resolved(run["responses"]["202"]["content"]["application/json"]["schema"])["required"]
    )
    for name, (_, _, entry) in documented.items():
        assert "422" not in entry["responses"]
        for content in (r.get("content", {}) for r in entry["responses"].values()):
            assert all(media["schema"] for media in content.values()), name
        if name in STREAMS:
            events = entry["responses"]["200"]["content"]["text/event-stream"]
            assert resolved(events["x-event-data"])["discriminator"]["propertyName"] == "type"


def test_a_stored_object_is_documented_as_bytes_and_as_metadata(document):
    content = entries(document)["store.read"][2]["responses"]["200"]["content"]
    assert content["*/*"]["schema"]["format"] == "binary"
    assert content["application/json"]["schema"]["$ref"].endswith("/StorageObject")


def with_defaults(part):
    if isinstance(part, dict):
        if "default" in part and {"type", "anyOf"} & part.keys():
            yield part
        part = list(part.values())
    if isinstance(part, list):
        for inner in part:
            yield from with_defaults(inner)


def test_every_default_is_spelled_as_a_caller_would_send_it(document):
    schemas = list(with_defaults(document))
    assert len(schemas) > 50
    for schema in schemas:
        jsonschema.validate(schema["default"], schema | {"components": document["components"]})
        if "(ms|s|m|h)" in str(schema):  # we count milliseconds, and a caller's number is seconds
            assert isinstance(schema["default"], str), schema


def test_sending_the_documented_defaults_changes_nothing(document, server):
    options = document["components"]["schemas"]["ProjectOptions"]["properties"]
    defaults = {name: schema.get("default") for name, schema in options.items()}  # None is left out
    for body in (defaults, {}):
        made = ok(httpx.post(f"{server.url}/__mock/projects", json=body))
        ok(httpx.delete(f"{server.url}/__mock/projects/{made['id']}"))
        assert made["options"] | {"name": made.get("name", "")} == defaults
