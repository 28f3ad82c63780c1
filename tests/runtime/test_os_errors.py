"""A change is all or nothing: each file or process operation of each case is failed in turn."""

import itertools

import pytest

from mock_computer import MockComputer
from tests.support import CUT, eventually
from tests.support.bubblewrap import needs_bubblewrap
from tests.support.observed import Observed, without_random_ids
from tests.support.os_error_cases import CASES, Refused, TurnFailed
from tests.support.os_errors import failing


@pytest.fixture(scope="module")
def observed(request, tmp_path_factory):
    data_dir = None if request.param == "memory" else tmp_path_factory.mktemp("data")
    with MockComputer(data_dir=data_dir, isolate=request.param == "isolated") as server:
        yield Observed(server, data_dir)


SLOW = pytest.mark.slow
# Like the cases that use the shell, these start processes for each call that is failed.
END_PROCESSES = ("lose_sandbox", "lose_terminal", "delete_project", "reset_project")
SWEEPS = [
    *(
        pytest.param(
            "memory", "passing", name, marks=[SLOW] if shell or name in END_PROCESSES else []
        )
        for name, (_, shell) in CASES.items()
    ),
    *(pytest.param("stored", "lasting", name, marks=SLOW) for name in CASES),
    *(
        pytest.param("isolated", "passing", name, marks=[SLOW, needs_bubblewrap])
        for name in ("attach", "execute", "first_run_with_secrets")
    ),
]


@pytest.mark.parametrize(("observed", "error", "name"), SWEEPS, indirect=["observed"])
def test_after_an_os_error_the_state_is_as_before_or_whole(observed, error, name, tmp_path):
    case, shell = CASES[name]
    with observed.scene(case) as (session, call):
        before = observed.state(session, shell)
    with observed.scene(case) as (session, call):
        shown = without_random_ids(call())
        whole = observed.state(session, shell)

    for position in itertools.count():
        with observed.scene(case) as (session, call):
            with failing(position, lasting=error == "lasting") as failure:
                try:
                    outcome = call()
                except (Refused, TurnFailed, *CUT) as refusal:
                    outcome = refusal
                eventually(lambda: not observed.removals)  # which go on after the answer
            where = failure.struck
            observed.check_stored(tmp_path / "copy")
            if isinstance(outcome, Exception):
                assert where, outcome
                if not isinstance(outcome, TurnFailed):
                    assert observed.state(session, shell) == before, where
                assert without_random_ids(call()) == shown, where
            else:
                assert without_random_ids(outcome) == shown, where
            if not isinstance(outcome, TurnFailed):  # which stays in the log, before its retry
                assert observed.state(session, shell) == whole, where
        if not where:
            break
    assert position or name == "create_project", "nothing was failed"
