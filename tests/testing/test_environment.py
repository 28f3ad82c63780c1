"""The variables that point a program at a project."""

import os
from pathlib import Path

import pytest

from mock_computer.admin.variables import sdk_variables
from mock_computer.testing.environment import merged


def variables_for(url, key, **options):
    return merged(sdk_variables(url, key, **options))


@pytest.fixture
def environment(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy") or "PINE" in name]:
        monkeypatch.delenv(name)
    monkeypatch.setattr("mock_computer.admin.variables.subdomains_resolve", lambda: True)
    return monkeypatch


def test_direct_variables_name_the_localhost_zone(environment):
    variables = variables_for("http://127.0.0.1:7463", "pk_1", proxy=False)
    assert "hosts.cjs" in variables.pop("NODE_OPTIONS")
    assert variables == {
        "PINE_SANDBOX_ENDPOINT": "pine.localhost:7463",
        "PINE_SANDBOX_API_KEY": "pk_1",
        "PINE_SANDBOX_CONTROL_HOST": "127.0.0.1:7463",
    }


def test_direct_variables_keep_the_data_hosts_from_somebody_elses_proxy(environment):
    environment.setenv("http_proxy", "http://office.invalid:3128")
    environment.setenv("no_proxy", "wiki.invalid")
    variables = variables_for("http://127.0.0.1:7463", "pk_1", proxy=False)
    assert {".localhost", "127.0.0.1", "wiki.invalid"} <= set(variables["NO_PROXY"].split(","))
    assert "HTTP_PROXY" not in variables


def test_proxy_variables_exempt_loopback_but_never_the_zone(environment):
    environment.setenv("NO_PROXY", "wiki.invalid, .lvh.me,*")
    variables = variables_for("http://127.0.0.1:7463", "pk_1", proxy=True)
    assert variables["PINE_SANDBOX_ENDPOINT"] == "pine.lvh.me:7463"
    assert variables["HTTP_PROXY"] == variables["http_proxy"] == "http://127.0.0.1:7463"
    assert variables["NO_PROXY"] == variables["no_proxy"] == "localhost,127.0.0.1,::1,wiki.invalid"


def test_a_server_on_another_machine_needs_proxy_mode(environment):
    variables = variables_for("http://mock:7463", "pk_1")
    assert variables["HTTP_PROXY"] == "http://mock:7463"
    assert variables["PINE_SANDBOX_CONTROL_HOST"] == "api.pine.lvh.me:7463"


def test_real_keys_are_replaced_and_nothing_else_is(environment, project):
    given = {"PINE_API_KEY": "pk_fake", "my_pine_key": " pk_fake", "PINE_REGION": "eu"}
    for name, value in (given | {"STRIPE_KEY": "pk_fake"}).items():
        environment.setenv(name, value)
    assert [(os.environ | project.env)[name] for name in (*given, "STRIPE_KEY")] == [
        project.api_key,
        project.api_key,
        "eu",
        "pk_fake",
    ]


def test_pines_apps_get_folders_that_end_with_the_project(server):
    project = server.project()
    folders = [Path(project.env[name]) for name in ("PINE_COMPUTER_HOME", "STARTER_DATA_DIR")]
    for folder in folders:
        folder.mkdir(parents=True)
    project.delete()
    assert [folder.exists() for folder in folders] == [False, False]
