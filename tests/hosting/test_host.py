"""Which project a request reaches on the server of a run, and what is kept of it."""

import asyncio
import gc
import socket
import weakref

import httpx

from mock_computer.hosting.host import hosting
from mock_computer.settings import Settings
from tests.support import bearer, ok, problem
from tests.support.other_user import as_nobody, needs_root

LEAK = {"goal": "Use hunter22", "secrets": {"KEY": "hunter22"}}


def on_a_host(client, **settings):
    """Calls `client` on a thread, with the host, the command's variables and an HTTP client."""

    async def main():
        async with hosting(Settings(**settings), False) as host:
            variables = host.open_project()
            with httpx.Client(base_url=host.server.url, trust_env=False) as http:
                await asyncio.to_thread(client, host, variables, http)

    asyncio.run(main())


def begin_test(http, name):
    return "/__mock/projects/" + ok(http.post("/__mock/projects", json={"name": name}))["id"]


def test_the_local_token_goes_to_the_only_test_and_fails_several():
    def client(host, _, http):
        first = begin_test(http, "first")
        ok(http.get("/sessions", headers=bearer("ct_local")))
        assert len(ok(http.get(f"{first}/journal"))["requests"]) == 1
        second = begin_test(http, "second")
        assert host.findings() == []
        for _ in range(2):
            ok(http.get("/sessions", headers=bearer("ct_local")))
        for test in (first, second):
            [finding] = ok(http.get(f"{test}/review"))["findings"]
            assert (finding["rule"], finding["severity"]) == ("shared-credential", "error")
        ok(http.post(f"{first}/verdict", json={"outcome": "passed"}))
        ok(http.get("/sessions", headers=bearer("ct_local")))
        assert len(ok(http.get(f"{second}/journal"))["requests"]) == 1

    on_a_host(client)


@needs_root
def test_the_default_credentials_still_give_another_user_nothing():
    def client(host, variables, _):
        url = host.server.url
        problem(as_nobody(f"{url}/sessions", "ct_local"), 403, "forbidden")
        for key in ("pk_local", "pk_unknown"):
            problem(as_nobody(f"{url}/v1/control-token", key, body={}), 403, "forbidden")
        ok(as_nobody(f"{url}/sessions", variables["MOCK_COMPUTER_TOKEN"]))

    on_a_host(client)


def test_a_deleted_project_leaves_only_its_findings(monkeypatch):
    monkeypatch.setattr("mock_computer.history.archive.MAX_PROJECTS", 1)

    def client(host, _, http):
        observers = []
        host.project_opened.connect(lambda _, observer: observers.append(weakref.ref(observer)))
        for name in "abc":
            path = begin_test(http, name)
            ok(http.post("/sessions", json={"name": "a"}, headers=bearer("ct_local")))
            ok(http.post("/v1/sessions/a/agent/run", json=LEAK, headers=bearer("ct_local")))
            ok(http.delete(path))
        gc.collect()
        assert [observer() for observer in observers[:2]] == [None, None]
        assert [(f.name, f.test) for f in host.findings()] == [("secret-in-text", n) for n in "abc"]
        assert host.request_count == 6

    on_a_host(client)


def test_a_fault_that_no_fixture_has_judged_must_fire():
    def client(host, _, http):
        for name in ("reviewed", "not reviewed"):
            path = begin_test(http, name)
            ok(http.post(f"{path}/faults", json={"operation": "exec", "effect": "hang"}))
            if name == "reviewed":
                ok(http.get(f"{path}/review"))
        assert [f.test for f in host.findings(faults_must_fire=True) if f.fails] == ["not reviewed"]
        assert not [finding for finding in host.findings() if finding.fails]

    on_a_host(client)


def test_on_a_fixed_port_the_command_gets_the_default_project():
    def client(host, variables, http):
        given = [variables[name] for name in ("MOCK_COMPUTER_TOKEN", "PINE_SANDBOX_API_KEY")]
        assert given == ["ct_local", "pk_local"]
        ok(http.post("/__mock/projects/default/reset"))
        ok(http.get("/sessions", headers=bearer("ct_local")))
        assert host.request_count == 1

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    on_a_host(client, port=port)
