import logging
import signal

import pytest

from mock_computer import MockComputer
from mock_computer.testing import client
from tests.support import Session
from tests.support.background import BackgroundServer

pytest_plugins = ["tests.support.browser", "tests.support.skips"]

# Under nohup or a script's `&`, children would ignore these too. A handler isn't inherited.
for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)


@pytest.hookimpl(tryfirst=True)  # before `-m` selects
def pytest_collection_modifyitems(items):
    """A test that drives a browser or the TypeScript tools is always in the slow tier."""
    for item in items:
        if {"browser", "node"} & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture
def pytester(pytester, monkeypatch):
    monkeypatch.setenv("PYTEST_ADDOPTS", "-p no:schemathesis")  # which takes seconds to load
    # It would unload what a server imports meanwhile, and a second copy of PyYAML loops forever.
    pytester._sys_modules_snapshot.restore = lambda: None
    return pytester


@pytest.fixture(scope="session", autouse=True)
def servers_on_threads():
    """In this suite, MockComputer runs its server on a thread. Gives the real way to start one."""
    with pytest.MonkeyPatch.context() as patch:
        launch = client._launch
        patch.setattr(client, "_launch", BackgroundServer)
        yield launch


@pytest.fixture
def server_processes(servers_on_threads, monkeypatch):
    """MockComputer starts a child process, as it does for users."""
    monkeypatch.setattr(client, "_launch", servers_on_threads)


@pytest.fixture(scope="session")
def server():
    with MockComputer() as running:
        yield running


@pytest.fixture
def project(server, request):
    """A new project on a manual clock. `@pytest.mark.mock_computer(...)` sets other options."""
    marker = request.node.get_closest_marker("mock_computer")
    made = server.project(**{"clock": "manual", **(marker.kwargs if marker else {})})
    yield made
    made.http.delete(f"/__mock/projects/{made.id}")
    made.http.close()


@pytest.fixture
def http(project):
    return project.http


@pytest.fixture
def session(project):
    return Session(project)


@pytest.fixture
def session_v2(project):
    return Session(project, generation=2)


@pytest.fixture(params=[1, 2], ids=["v1", "v2"])
def any_session(project, request):
    return Session(project, generation=request.param)


@pytest.fixture(autouse=True)
def no_traceback_is_logged(caplog):
    yield
    noisy = [
        record.getMessage()
        for record in caplog.get_records("call")
        if record.exc_info or (record.levelno >= logging.WARNING and "mock_" not in record.name)
    ]
    assert not noisy
