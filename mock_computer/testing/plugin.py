"""The pytest plugin. Every pytest run loads it, so it imports the rest only for the fixture."""

from __future__ import annotations

import os
from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from mock_computer.testing.client import Project
    from mock_computer.testing.fixture import ProjectUse, SuiteServer
    from mock_computer.testing.output import OutputRecorder

_USE: pytest.StashKey[ProjectUse] = pytest.StashKey()
_OUTPUT: pytest.StashKey[OutputRecorder] = pytest.StashKey()
_SERVER: pytest.StashKey[SuiteServer] = pytest.StashKey()
_IS_EXPLORED = "MOCK_COMPUTER_EXPLORING" in os.environ
_SHELL_SETTINGS = ("isolate", "no_shell", "unconfined")
_TESTS_NAMED = 5


def pytest_addoption(parser: pytest.Parser) -> None:
    help_text = "Folders of scenarios for the mock_computer fixture."
    parser.addini("mock_computer_scenarios", help_text, type="paths")
    for name in _SHELL_SETTINGS:
        help_text = f"Start the mock_computer fixture's server with --{name.replace('_', '-')}."
        parser.addini(f"mock_computer_{name}", help_text, type="bool", default=False)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "mock_computer(**options): project options for the mock_computer fixture, such as seed=7 "
        "or clock='manual'. With audit=False, audit errors don't fail the test.",
    )


@pytest.fixture(scope="session")
def _mock_computer_server(pytestconfig: pytest.Config) -> SuiteServer:
    """It outlives all fixtures, because the last test is audited after their teardown."""
    from mock_computer.testing.fixture import SuiteServer

    if _SERVER not in pytestconfig.stash:
        shell = [name for name in _SHELL_SETTINGS if pytestconfig.getini(f"mock_computer_{name}")]
        folders = pytestconfig.getini("mock_computer_scenarios")
        pytestconfig.stash[_SERVER] = SuiteServer(folders, shell)
    return pytestconfig.stash[_SERVER]


@pytest.hookimpl(trylast=True)
def pytest_sessionfinish(session: pytest.Session) -> None:
    if server := session.config.stash.get(_SERVER, None):
        del session.config.stash[_SERVER]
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
    use.release()


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> Generator[None]:
    if _SERVER in item.config.stash and "mock_computer" not in getattr(item, "fixturenames", []):
        item.config.stash[_SERVER].release_project()
    if _IS_EXPLORED:  # for every test, since one may ask for the fixture halfway through
        from mock_computer.testing.output import OutputRecorder

        item.stash[_OUTPUT] = OutputRecorder(item.config)
    with _recording(item):
        return (yield)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None]:
    with _recording(item):
        yield
    if use := item.stash.get(_USE, None):
        use.check_audit(is_over=False)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_teardown(item: pytest.Item) -> Generator[None]:
    with _recording(item):
        yield
    if use := item.stash.get(_USE, None):
        use.check_audit(is_over=True)


# The outermost wrapper sees the report as other plugins leave it. Subtests come here too.
@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    output = item.stash.get(_OUTPUT, None)
    if use := item.stash.get(_USE, None):
        use.note(report, call.excinfo.value if call.excinfo else None)
        if call.when == "teardown":
            del item.stash[_USE]
            use.send_report(output.fields(report) if output else {})
            if use.warnings:  # an attribute of the report reaches xdist's main process
                vars(report)["mock_computer_warnings"] = use.warnings
    if output and call.when == "teardown":
        del item.stash[_OUTPUT]
    return report


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    """Shows each rule's first warning, and names the other tests that got one."""
    texts: dict[str, str] = {}
    tests: dict[str, list[str]] = {}
    for reports in terminalreporter.stats.values():
        for report in reports:
            for rule, text in getattr(report, "mock_computer_warnings", {}).items():
                texts.setdefault(rule, text)
                tests.setdefault(rule, []).append(report.nodeid)
    if texts:
        terminalreporter.section("mock-computer warnings", yellow=True)
    for rule, text in texts.items():
        terminalreporter.line(text)
        for name in tests[rule][:_TESTS_NAMED]:
            terminalreporter.line(f"  In {name}")
        if (more := len(tests[rule]) - _TESTS_NAMED) > 0:
            terminalreporter.line(f"  In {more} more")


def _recording(item: pytest.Item) -> AbstractContextManager[None]:
    return item.stash[_OUTPUT].recording() if _OUTPUT in item.stash else nullcontext()
