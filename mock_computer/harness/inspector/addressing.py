"""How the inspector's routes name a project and a session."""

from mock_computer.domain.session import Session
from mock_computer.web.call import Call

PROJECT = "/__mock/internal/projects/{id}"
SESSION = PROJECT + "/sandboxes/{sandbox_id}/sessions/{name}"


def session_of(call: Call) -> Session:
    return call.project.sandbox(call.path_params["sandbox_id"]).session(call.path_params["name"])
