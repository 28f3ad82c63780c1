"""A routes file may put off its annotations, as this one does."""

from __future__ import annotations

import subprocess
import sys
from typing import Annotated

from mock_computer import dispatch
from mock_computer.web.bodies import Body
from mock_computer.web.call import Call
from mock_computer.web.guards import PUBLIC
from mock_computer.web.parameters import Query
from mock_computer.web.routing import Router, Routes
from tests.support import ROOT, ok, problem

routes = Routes("", PUBLIC)


@routes.add("POST /repeat", "admin.repeat")
async def repeat(call: Call, body: Word, times: Annotated[int, Query(ge=1)] = 1) -> list[str]:
    return [body.text] * times


class Word(Body):
    text: str


def test_a_body_route_works_with_postponed_annotations(project, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(dispatch, "ROUTER", Router([routes]))
        assert ok(project.http.post("/repeat?times=2", json={"text": "a"})) == ["a", "a"]
        assert "text" in problem(project.http.post("/repeat", json={}), 400, "invalid-field")


def test_a_server_starts_without_importing_fastapi():
    program = "import sys, mock_computer.server; print('fastapi' in sys.modules)"
    assert (
        subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, text=True) == "False\n"
    )
