"""A handler can outlive its answer. By then its connection belongs to the next request."""

import pytest

from tests.support.wire import back_to_back, fired

APPLIED_ERROR = {"effect": "error", "status": 502, "applied": True}


@pytest.fixture
def events(session):
    """The path of a stream that ends by itself."""
    session.run()
    session.follow()
    return f"{session.agent}/events"


@pytest.fixture
def large_file(session):
    """The path that downloads a sparse file, which takes seconds to read."""
    session.sh("dd if=/dev/null of=large.bin bs=1048576 seek=8192")
    return f"{session.v1}/files?path=large.bin"


def deletion(project):
    return "DELETE", f"/__mock/projects/{project.id}"


@pytest.mark.parametrize(
    ("fault", "status"),
    [
        ({"effect": "duplicate_events"}, 200),
        ({"effect": "rewind_stream"}, 200),
        ({"effect": "fragment", "bytes": 500}, 200),
        ({"effect": "delay", "by": "1ms"}, 200),
        ({"effect": "drop_stream", "after_events": 100}, 200),
        (APPLIED_ERROR, 502),
    ],
)
def test_deleting_a_project_right_after_a_faulted_stream(project, events, fault, status):
    project.fault("agent.events", **fault)
    assert back_to_back(project, ("GET", events), deletion(project)) == [status, 204]


def test_deleting_a_project_right_after_a_download_that_an_error_hid(project, large_file):
    project.fault("*", **APPLIED_ERROR)
    assert back_to_back(project, ("GET", large_file), deletion(project)) == [502, 204]


def test_shortening_a_file_whose_download_an_error_hid(project, session, large_file):
    project.fault("*", **APPLIED_ERROR)
    assert project.http.get(large_file).status_code == 502
    assert session.sh(": > large.bin; echo shortened") == "shortened"


@pytest.mark.parametrize(
    ("operation", "fault"),
    [
        ("agent.status", {"effect": "truncate", "after_bytes": 1}),
        ("agent.events", {"effect": "drop_stream", "after_events": 0}),
        ("agent.events", {"effect": "stall_stream", "after_events": 0}),
    ],
)
def test_head_has_no_body_for_a_fault_to_break(project, session, events, operation, fault):
    project.fault(operation, **fault)
    path = events if operation == "agent.events" else session.agent
    assert back_to_back(project, ("HEAD", path), ("GET", "/sessions")) == [200, 200]
    assert fired(project) == [0]
    assert project.journal(operation=operation)[-1]["outcome"] == "answered"
