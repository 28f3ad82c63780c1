"""A server without a key gives another OS user nothing that needs no secret."""

import asyncio
import json
import os
import re
import socket
import sys
from types import SimpleNamespace

import httpx
import pytest

from mock_computer import MockComputer, create_app
from mock_computer.api import tokens
from mock_computer.server import running
from mock_computer.settings import Settings
from mock_computer.web import peers
from tests.support import Session, bearer, cli, ok, problem, serving
from tests.support.other_user import NOBODY, as_nobody, needs_root
from tests.support.sdk import Sdk, Store
from tests.support.uvicorn_process import uvicorn

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="it asks the Linux kernel")


def has_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


LOOPBACKS = ["127.0.0.1", "::1"] if has_ipv6() else ["127.0.0.1"]


def assert_refused(response):
    assert response.status_code == 403, response.text
    assert "MOCK_COMPUTER_API_KEY" in response.text


@pytest.fixture(scope="module")
def own_server():
    """Its `default` project is this module's alone."""
    with MockComputer() as server:
        yield server


@pytest.fixture(scope="module")
def default(own_server):
    with httpx.Client(base_url=own_server.url, headers=bearer("ct_local")) as http:
        yield SimpleNamespace(url=own_server.url, api_key="pk_local", http=http)


@pytest.fixture(scope="module")
def under_uvicorn(tmp_path_factory):
    with uvicorn("mock_computer:create_app", tmp_path_factory.mktemp("app")) as process:
        yield process.url


@needs_root
def test_nothing_works_without_a_secret_and_nothing_is_recorded(default):
    info = ok(default.http.get("/__mock/projects/default"))["computer"]
    well_known = SimpleNamespace(id="default", api_key="pk_local")
    store_token = tokens.mint(well_known, "store", computer=info["id"], reads=[])
    objects = "/storage/v1/b/mock-computer-artifacts/o"
    its_host = f"Host: {info['sandbox_id']}.computer.pine.localhost"
    before = ok(default.http.get("/__mock/projects/default/journal"))
    for path, token, *flags in [
        ("/sessions", "ct_local", "-d", "{}"),
        ("/sessions", None, "-H", "X-Pine-Auth: ct_local"),
        ("/sessions", "ct_local", "-H", its_host),
        ("/nowhere", "ct_local"),
        ("/v1/control-token", "pk_local", "-d", ""),
        ("/v1/control-token", "pk_anything", "-d", ""),
        ("/computer-sandboxes", tokens.mint(well_known, "control"), "-d", "{}"),
        (objects, store_token),
        (f"/upload{objects}?upload_id=default.{info['id']}.0", None, "-X", "PUT"),
        ("/v1/coord/bind-pubkey", None),
        ("/metrics", None),
        ("/__mock/projects", None),
        ("/__mock/projects", None, "-d", "{}"),
        ("/__mock/projects/unknown", None),
        ("/__mock/internal/overview", None),
        ("/__mock/ui", None),
    ]:
        assert_refused(as_nobody(default.url + path, token, *flags))
    assert ok(default.http.get("/__mock/projects/default/journal")) == before


@needs_root
def test_a_random_credential_works_and_opens_nothing_else(own_server):
    project = own_server.project()
    url = project.url
    ok(as_nobody(f"{url}/sessions", project.token, body={"name": "main"}), 201)
    echoed = as_nobody(f"{url}/sessions/main/exec", project.token, body={"command": "echo hi"})
    assert '"hi"' in echoed.text
    control = ok(as_nobody(f"{url}/v1/control-token", project.api_key, body={}))["token"]
    sandbox = ok(as_nobody(f"{url}/computer-sandboxes", control, body={}))
    host = f"Host: {sandbox['id']}.computer.pine.localhost"
    ok(as_nobody(f"{url}/v1/coord/bind-pubkey", None, "-H", host))
    problem(as_nobody(f"{url}/sessions", "ps_expired"), 401, "unauthorized")

    beside = "-H", f"X-Pine-Auth: {project.token}"
    assert_refused(as_nobody(f"{url}/v1/control-token", "pk_local", *beside, body={}))
    assert_refused(as_nobody(f"{url}/__mock/projects/{project.id}", project.api_key))


@needs_root
def test_the_default_projects_random_tokens_and_links_work(default):
    session = Session(default)
    ok(as_nobody(default.url + session.root, session.token))
    computer = Sdk(default).create()
    place = Store(computer).location("note.txt", 2).raw_path.decode()
    ok(as_nobody(default.url + place, None, "-X", "PUT", "-d", "hi"))
    link = ok(computer.call("POST", "/v1/artifacts/links", json={"path": "note.txt"}))["url"]
    assert as_nobody(default.url + httpx.URL(link).path).text == "hi"


@needs_root
@pytest.mark.parametrize("host", LOOPBACKS)
def test_serve_checks_direct_proxied_and_tunnelled_requests(host):
    with serving("--host", host) as server:
        zone = f"http://pine.lvh.me:{httpx.URL(server.url).port}"
        ok(httpx.get(f"{server.url}/sessions", headers=bearer("ct_local")))
        ok(httpx.get(f"{zone}/sessions", headers=bearer("ct_local"), proxy=server.url))
        assert_refused(as_nobody(f"{server.url}/sessions", "ct_local"))
        for flags in ([], ["--proxytunnel"]):
            assert_refused(as_nobody(f"{zone}/sessions", "ct_local", "-x", server.url, *flags))


@needs_root
def test_under_uvicorn_a_forwarded_header_cannot_borrow_the_owners_connection(under_uvicorn):
    projects = f"{under_uvicorn}/__mock/projects"
    with httpx.Client() as http:
        response = http.get(projects)
        ok(response)
        _, port = response.extensions["network_stream"].get_extra_info("client_addr")
        assert_refused(as_nobody(projects))
        assert_refused(as_nobody(projects, None, "-H", f"X-Forwarded-For: 127.0.0.1:{port}"))
        token = ok(http.post(projects))["computer"]["token"]
    ok(as_nobody(f"{under_uvicorn}/sessions", token))


_STATUSES = """
import json, os, urllib.request as web

def status(path, token):
    headers = {"Authorization": f"Bearer {token}"}
    opener = web.OpenerDirector()
    opener.add_handler(web.HTTPHandler())
    return opener.open(web.Request(os.environ["MOCK_COMPUTER_URL"] + path, headers=headers)).status

key, token = os.environ.get("MOCK_COMPUTER_API_KEY"), os.environ["MOCK_COMPUTER_TOKEN"]
status("/sessions", token)  # loads what a request needs, while this user can still read it
if os.geteuid() == 0:
    os.setuid(65534)
calls = [("/sessions", token), ("/sessions", "ct_local"), ("/__mock/projects", key)]
print(json.dumps([status(*call) for call in calls]))
"""


@pytest.mark.parametrize(
    ("key", "statuses"),
    [pytest.param("", [200, 403, 403], marks=needs_root), ("pk_chosen", [200, 401, 200])],
)
def test_run_serves_a_command_that_drops_its_privileges(key, statuses):
    done = cli("run", "--", sys.executable, "-c", _STATUSES, env={"MOCK_COMPUTER_API_KEY": key})
    assert (done.returncode, json.loads(done.stdout)) == (0, statuses), done.stderr


def test_a_system_that_cannot_tell_makes_a_key(monkeypatch, caplog):
    monkeypatch.setattr(peers, "_ask_kernel", lambda *_: False)
    monkeypatch.setattr(peers, "_in_own_process", lambda *_: False)

    async def statuses(http, key):
        calls = [("/sessions", "ct_local"), ("/__mock/projects", "pk_local")]
        calls.append(("/__mock/projects", key))
        return [(await http.get(path, headers=bearer(token))).status_code for path, token in calls]

    async def main(app):
        async with running(Settings()) as server, httpx.AsyncClient(base_url=server.url) as http:
            assert await statuses(http, server.world.api_key) == [401, 401, 200]
        http = httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost")
        async with app.router.lifespan_context(app), http:
            assert await statuses(http, re.search(r"pk_\w+", caplog.text)[0]) == [401, 401, 200]

    asyncio.run(main(create_app()))


def test_the_system_is_asked_once_for_a_connection(monkeypatch):
    asked = []
    for name in ("_ask_kernel", "_in_own_process"):
        monkeypatch.setattr(peers, name, lambda *ends: asked.append(ends) or True)

    async def main():
        async with running(Settings()) as server, httpx.AsyncClient(base_url=server.url) as http:
            asked.clear()
            for _ in range(3):
                ok(await http.get("/__mock/projects"))

    asyncio.run(main())
    assert len(asked) == 1


@pytest.fixture(params=["this system", "macOS"])
def is_ours(request):
    with peers.owner_check() as check:
        yield check if request.param == "this system" else peers._in_own_process


@pytest.mark.parametrize(
    ("listens_on", "connects_to"),
    [(host, host) for host in LOOPBACKS] + [("127.0.0.1", "::ffff:127.0.0.1")] * has_ipv6(),
)
def test_a_socket_is_ours_until_its_client_closes_it(is_ours, listens_on, connects_to):
    family = socket.AF_INET6 if ":" in listens_on else socket.AF_INET
    with socket.create_server((listens_on, 0), family=family) as listener:
        client = socket.create_connection((connects_to, listener.getsockname()[1]))
        with client, listener.accept()[0] as accepted:
            ends = accepted.getpeername()[:2], accepted.getsockname()[:2]
            assert is_ours(*ends)
            client.shutdown(socket.SHUT_WR)
            assert is_ours(*ends)
            client.close()
            assert not is_ours(*ends)


@linux_only
def test_our_listener_on_a_vanished_clients_port_does_not_vouch_for_it():
    with socket.create_server(("127.0.0.1", 0)) as listener, peers.owner_check() as is_ours:
        assert not is_ours(listener.getsockname(), ("127.0.0.1", 7463))


@needs_root
@linux_only
def test_a_server_that_is_not_root_trusts_its_own_user_and_root():
    def connect_as(uid):
        os.seteuid(uid)
        try:
            return socket.create_connection(listener.getsockname())
        finally:
            os.seteuid(0)

    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        peers.owner_check() as is_ours,
        connect_as(0) as root,
        connect_as(NOBODY) as own,
        connect_as(NOBODY - 1) as other,
    ):
        os.seteuid(NOBODY)
        try:
            trusted = [is_ours(c.getsockname(), c.getpeername()) for c in (root, own, other)]
        finally:
            os.seteuid(0)
    assert trusted == [True, True, False]


def test_a_data_directorys_files_are_private_in_a_public_folder(tmp_path):
    def modes():
        return {path.name: path.stat().st_mode & 0o077 for path in tmp_path.iterdir()}

    tmp_path.chmod(0o755)
    for _ in ("new", "as an earlier version left it"):
        with serving("--data-dir", tmp_path, prefix=["sh", "-c", 'umask 0; exec "$@"', "sh"]):
            assert {"files", "mock-computer.db", "mock-computer.db-wal"} <= modes().keys()
            assert set(modes().values()) == {0}
        for path in tmp_path.iterdir():
            path.chmod(0o755)
