"""The headers of a request arrive, its project is reset, and then its body arrives."""

import http.client

import pytest

from mock_computer.dispatch import ROUTER
from mock_computer.web.guards import ADMIN
from tests.support import Session, admin, ok
from tests.support.sdk import Sdk, Store, raw_request


def is_for_a_project(operation):
    """A test's verdict is not: it is meant to arrive after its project has ended."""
    is_admin = operation.access is ADMIN and "/projects/{id}" in operation.path
    return operation.access.observed or is_admin


WITH_A_BODY = [
    operation
    for operation in ROUTER.operations
    if is_for_a_project(operation) and (operation.endpoint.body_model or operation.accepts)
]


def request_line_and_token(project, operation):
    session, sdk = Session(project), Sdk(project)
    session.start("steps: [live: {}]")
    (turn,) = ok(admin(project, "GET", "/turns"))["turns"]
    path = operation.path.format_map(
        Placeholders(id=project.id, turn_id=turn["id"], bucket="mock-computer-artifacts")
    )
    token, query = project.token, "?path=a&filename=a&uploadType=resumable"
    if "api_key" in operation.access.schemes:
        token = project.api_key
    elif "control_token" in operation.access.schemes:
        token = ok(sdk.portal("POST", "/control-token"))["token"]
    elif path.startswith("/upload/"):
        store = Store(sdk.create())
        token, query = store.grant["access_token"], f"?{store.location('a', 2).query.decode()}"
    return f"{operation.method} {path}{query} HTTP/1.1", token


class Placeholders(dict):
    def __missing__(self, _):
        return "main"


@pytest.mark.parametrize("operation", WITH_A_BODY, ids=lambda o: f"{o.method} {o.path}")
def test_it_is_not_found_and_leaves_the_new_project_alone(project, operation):
    line, token = request_line_and_token(project, operation)
    head = f"{line}\nHost: localhost\nAuthorization: Bearer {token}\nExpect: 100-continue"
    with raw_request(project, f"{head}\nContent-Length: 2") as connection:
        assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        ok(admin(project, "POST", "/reset"))
        Session(project)
        connection.sendall(b"{}")
        response = http.client.HTTPResponse(connection)
        response.begin()
        refusal = response.read().decode()
    assert (response.status, "reset or deleted" in refusal) == (404, True), refusal
    assert [request["operation"] for request in project.journal()] == ["sessions.create"]
