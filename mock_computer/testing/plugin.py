"""The pytest plugin. Every pytest run loads it, so the rest waits until the fixture is used."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from pluggy import Result

    from mock_computer.testing.client import Project
    from mock_computer.testing.fixture import ProjectUse, SuiteServer

_USE: pytest.StashKey[ProjectUse] = pytest.StashKey()
_SERVER: pytest.StashKey[SuiteServer] = pytest.StashKey()
_TAKE_OUTPUT = {"capsys", "capsysbinary", "capteesys", "capfd", "capfdbinary"}  # fixtures


def pytest_addoption(parser: pytest.Parser) -> None:
    help_text = "Folders of scenarios for the mock_computer fixture."
    parser.addini("mock_computer_scenarios", help_text, type="paths")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "mock_computer(**options): project options for the mock_computer fixture, such as seed=7 "
        "or clock='manual'. With audit=False, audit errors don't fail the test.",
    )


@pytest.fixture(scope="session")
def _mock_computer_server(pytestconfig: pytest.Config) -> Iterator[SuiteServer]:
    from mock_computer.testing.fixture import SuiteServer

    server = SuiteServer(pytestconfig.getini("mock_computer_scenarios"))
    pytestconfig.stash[_SERVER] = server
    yield server
    del pytestconfig.stash[_SERVER]
    server.release_project()
    server.close()


@pytest.fixture
def mock_computer(
    request: pytest.FixtureRequest, _mock_computer_server: SuiteServer
) -> Iterator[Project]:
    """A new project on a mock of Pine's Computer API."""
    options: dict[str, object] = {}
    for marker in reversed(list(request.node.iter_markers("mock_computer"))):
        if marker.args:
            pytest.fail("The mock_computer marker takes keywords only, such as seed=7.", False)
        options |= marker.kwargs
    use = _mock_computer_server.begin(request.node.nodeid, options)
    request.node.stash[_USE] = use
    yield use.project
    del request.node.stash[_USE]
    use.end()


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    if _SERVER in item.config.stash and "mock_computer" not in _fixtures_of(item):
        item.config.stash[_SERVER].release_project()


# These hooks are of the kinds that pluggy 1.0 has: its wrappers can't raise.
@pytest.hookimpl(trylast=True)
def pytest_runtest_call(item: pytest.Item) -> None:
    """Runs after the test itself, unless that raised."""
    if _USE in item.stash:
        item.stash[_USE].check_audit()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, Result[pytest.TestReport], None]:
    report = (yield).get_result()
    if use := item.stash.get(_USE, None):
        if call.when == "call":
            is_captured = item.config.getoption("capture", "no") != "no"
            is_captured = is_captured and _TAKE_OUTPUT.isdisjoint(_fixtures_of(item))
            error = call.excinfo.value if call.excinfo else None
            use.note_outcome(error, report.capstdout if is_captured else None)
        if report.failed:
            report.sections += use.sections()


def _fixtures_of(item: pytest.Item) -> list[str]:
    return getattr(item, "fixturenames", [])
