"""Runtimes that serve only one version of the agent API."""

import httpx
import pytest

from mock_computer.dispatch import ROUTER
from mock_computer.domain.options import ProjectConfig
from mock_computer.settings import Settings, as_flags
from tests.support import Session, cli, ok, problem, serving


def agent_responses(http, generation):
    responses = [
        http.request(operation.method, operation.path.format(name="main", turn_id=1, author_id=1))
        for operation in ROUTER.operations
        if operation.name.startswith(("agent.", "author.")) and operation.generation == generation
    ]
    assert len(responses) == 15
    return responses


@pytest.mark.mock_computer(generations=["v2"])
def test_a_current_runtime_denies_the_v1_agent_and_keeps_the_other_v1_routes(http, session_v2):
    for response in agent_responses(http, 1):
        assert "`generations`" in problem(response, 403, "forbidden")
    assert ok(http.get("/v1/capabilities"))["protocols"] == {"agent": [2]}
    assert session_v2.play("steps: []")[-1]["type"] == "result"
    assert session_v2.set_controller("human")["controller"] == "human"
    assert session_v2.artifacts() == []


@pytest.mark.mock_computer(generations=["v1"])
def test_an_older_runtime_has_no_v2_routes(project, http):
    session = Session(project)
    for response in agent_responses(http, 2):
        assert response.status_code == 404
        assert response.headers["content-type"].startswith("text/plain")
        assert "`generations`" in response.text
    assert ok(http.get("/v1/capabilities"))["protocols"] == {"agent": [1]}
    assert session.play("steps: []")[-1]["type"] == "result"


@pytest.mark.parametrize(
    ("generations", "cause"),
    [([], "must include"), (["v3"], "`v1` or `v2`"), ([2], "`v1` or `v2`"), ("v2", "a list")],
    ids=str,
)
def test_invalid_generations_are_refused(http, generations, cause):
    refused = http.post("/__mock/projects", json={"generations": generations})
    assert cause in problem(refused, 400, "invalid-field")


def test_the_flag_is_a_comma_separated_list():
    both = Settings(options=ProjectConfig(generations=["v2", "v1", "v2"]))
    assert list(as_flags(both)) == ["--generations=v1,v2"]
    with serving("--generations", "v2, v1") as process:
        options = ok(httpx.get(f"{process.url}/__mock/projects/default"))["options"]
    assert options["generations"] == ["v1", "v2"]
    refused = cli("serve", "--generations", "v2,v3")
    assert refused.returncode == 2
    assert "`v1` or `v2`" in refused.stderr
