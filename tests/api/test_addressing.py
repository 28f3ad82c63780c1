"""How a request finds its sandbox: by host, by token, or through the built-in proxy."""

import re
import socket

import httpx
import pytest

from mock_computer import MockComputer
from tests.support import bearer, ok, problem
from tests.support.sdk import Sdk, Store, raw_request

PUBKEY = "/v1/coord/bind-pubkey"


def names(response):
    return [session["name"] for session in ok(response)["sessions"]]


def test_a_data_host_selects_its_sandbox_and_takes_only_its_tokens(project):
    one, other = Sdk(project).create(), Sdk(project).create()
    session_token = one.session("mine")

    assert names(one.call("GET", "/sessions")) == ["mine"]
    assert names(other.call("GET", "/sessions")) == []
    for token in (one.token, session_token, project.api_key):
        problem(other.call("GET", "/sessions/mine", token), 401, "unauthorized")
    assert ok(one.call("GET", PUBKEY))["pod_uid"] != ok(other.call("GET", PUBKEY))["pod_uid"]


def test_a_host_may_be_in_capitals_or_fully_qualified(project):
    computer = Sdk(project).create()
    host = f"{computer.sandbox.id}.computer.pine.localhost.:80".upper()
    answer = ok(project.http.get(PUBKEY, headers={"Host": host}))
    assert answer["pod_uid"] == ok(computer.call("GET", PUBKEY))["pod_uid"]


@pytest.mark.parametrize("path", [PUBKEY, "/sessions"])
def test_an_unknown_or_stopped_host_is_not_found(project, path):
    sdk = Sdk(project)
    unknown = sdk.send("GET", f"http://nope.computer.{sdk.zone}{path}", project.token)
    problem(unknown, 404, "sandbox-not-found")

    computer = sdk.create()
    computer.sandbox.stop()
    problem(computer.call("GET", path), 404, "sandbox-not-found")


def test_on_any_other_host_the_token_selects(project, http):
    computer = Sdk(project).create()
    computer.session("mine")
    assert names(http.get("/sessions", headers=bearer(computer.token))) == ["mine"]
    assert names(http.get("/sessions", headers={"X-Pine-Auth": computer.token})) == ["mine"]
    assert names(http.get("/sessions")) == []


def test_without_host_or_token_a_call_goes_to_the_default_project(project, http):
    sdk = Sdk(project)
    sandbox_id = ok(http.get("/__mock/projects/default"))["computer"]["sandbox_id"]
    expected = ok(sdk.send("GET", f"http://{sandbox_id}.computer.{sdk.zone}{PUBKEY}"))
    assert ok(sdk.send("GET", project.url + PUBKEY))["pod_uid"] == expected["pod_uid"]


def test_control_paths_work_on_every_host(project):
    sdk = Sdk(project)
    sandbox = sdk.provision()
    for origin in (project.url, sandbox.url, f"http://gone.computer.{sdk.zone}"):
        token = ok(sdk.send("POST", f"{origin}/v1/control-token", project.api_key))["token"]
        assert ok(sdk.send("GET", f"{origin}/sandboxes/{sandbox.id}", token))["id"] == sandbox.id


def test_sandbox_ids_are_host_labels_and_unique_across_projects(server, project):
    twin = server.project(clock="manual")
    ids = {Sdk(owner).provision(create_id="same").id for owner in (project, twin)}
    twin.delete()
    assert len(ids) == 2
    assert all(re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", i) and len(i) <= 63 for i in ids)


def test_everything_works_through_the_proxy(project):
    with httpx.Client(proxy=project.url, verify=False) as proxied:
        computer = Sdk(project, proxied).create()
        computer.session()
        assert computer.sh("echo through") == "through"
        Store(computer).upload("a b/c?.txt", b"bytes")
        link = ok(computer.call("POST", "/v1/artifacts/links", json={"path": "a b/c?.txt"}))
        assert link["url"].startswith(f"{computer.sandbox.url}/a/")
        assert proxied.get(link["url"]).content == b"bytes"


@pytest.mark.parametrize("api_key", [None, "pk_guarded"])
def test_the_proxy_never_forwards(api_key):
    with MockComputer(api_key=api_key) as server, socket.create_server(("127.0.0.1", 0)) as target:
        project, port = server.project(), target.getsockname()[1]
        with httpx.Client(proxy=server.url, verify=False) as proxied:
            foreign = proxied.get(f"http://elsewhere.invalid:{port}/__mock/health")
            assert "NO_PROXY" in problem(foreign, 403, "forbidden")
            # A loopback address is the server's own, whatever the port.
            assert ok(proxied.get(f"http://127.0.0.1:{port}/__mock/health"))["status"] == "ok"
        with raw_request(project, f"CONNECT 127.0.0.1:{port} HTTP/1.1\nHost: localhost") as tunnel:
            assert tunnel.recv(4096).startswith(b"HTTP/1.1 403 ")

        target.setblocking(False)
        with pytest.raises(BlockingIOError):
            target.accept()
