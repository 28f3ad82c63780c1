import logging
import signal

import pytest

from mock_computer import MockComputer
from tests.support import Session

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
    return pytester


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
