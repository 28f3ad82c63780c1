"""The pytest plugin. Every pytest run loads it, so the rest waits until the fixture is used."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from mock_computer.testing.client import Project
    from mock_computer.testing.trials import Trial, Trials

_TRIAL: pytest.StashKey[Trial] = pytest.StashKey()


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
def _mock_computer_trials(pytestconfig: pytest.Config) -> Iterator[Trials]:
    from mock_computer.testing.trials import Trials

    trials = Trials(pytestconfig.getini("mock_computer_scenarios"))
    yield trials
    trials.close()


@pytest.fixture
def mock_computer(
    request: pytest.FixtureRequest, _mock_computer_trials: Trials
) -> Iterator[Project]:
    """A new project on a mock of Pine's Computer API."""
    options: dict[str, object] = {}
    for marker in reversed(list(request.node.iter_markers("mock_computer"))):
        if marker.args:
            pytest.fail("The mock_computer marker takes keywords only, such as seed=7.", False)
        options |= marker.kwargs
    trial = request.node.stash[_TRIAL] = _mock_computer_trials.begin(options)
    yield trial.project
    del request.node.stash[_TRIAL]
    try:
        _fail_on_audit_errors(trial)  # of fixtures that have cleaned up since the test
    finally:
        trial.end()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, object, object]:
    outcome = yield
    if trial := item.stash.get(_TRIAL, None):
        _fail_on_audit_errors(trial)
    return outcome


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.failed and (trial := item.stash.get(_TRIAL, None)):
        report.sections += trial.sections()
    return report


def _fail_on_audit_errors(trial: Trial) -> None:
    if errors := trial.audit_errors():
        pytest.fail(f"mock-computer's audit of the client found errors:\n{errors}", pytrace=False)
