"""The portal: tokens, the register of Computers, and permission to bind."""

import json
import time
from datetime import datetime

import pytest

from mock_computer import MockComputer
from tests.support import CUT, ok, problem
from tests.support.sdk import Computer, Handshake, Sdk, Store, decode, encode, refusal, uuid7


@pytest.fixture
def sdk(project):
    return Sdk(project)


def test_a_control_token_expires_in_real_time_whatever_the_clock(project, sdk):
    answer = ok(sdk.portal("POST", "/control-token"), 200)
    expiry = json.loads(decode(answer["token"].split(".")[1]))["exp"]
    assert type(answer["expires_in"]) is type(expiry) is int
    assert answer["expires_in"] > 60  # an SDK renews that much early
    assert expiry == pytest.approx(time.time() + answer["expires_in"], abs=30)

    sandbox = sdk.provision()
    project.advance("48h")
    assert sandbox.read()["id"] == sandbox.id


def test_an_expired_control_token_is_refused(sdk, monkeypatch):
    sandbox = sdk.provision()
    monkeypatch.setattr("mock_computer.api.tokens.real_now", lambda: (time.time() + 3601) * 1000)
    refusal(sandbox.control("GET"), 401)


def test_only_a_genuine_control_token_opens_the_control_plane(project, sdk):
    genuine = ok(sdk.portal("POST", "/control-token"))["token"]
    header, claims, signature = genuine.split(".")
    altered = encode(json.dumps(json.loads(decode(claims)) | {"sub": "default"}).encode())
    odd_claims = (b"[]", b"7", b'{"sub": []}', b"\xff", b"[" * 5000)
    for token in (
        None,
        "a.b",
        project.api_key,
        project.token,
        Store(sdk.create()).grant["access_token"],
        f"{header}.{claims}.",
        f"{header}.{altered}.{signature}",
        *(f"{header}.{encode(odd)}.{signature}" for odd in odd_claims),
    ):
        refusal(sdk.send("POST", f"{project.url}/computer-sandboxes", token, json={}), 401)


def test_a_key_that_reaches_no_project_is_refused(project, sdk):
    for sdk.api_key in (None, "sk_other", project.token):
        problem(sdk.portal("POST", "/control-token"), 401, "unauthorized")


def test_a_stray_key_reaches_the_default_project_unless_the_server_has_one(sdk, http):
    first = ok(http.get("/__mock/projects/default"))["computer"]
    sdk.api_key = "pk_from_production"
    assert ok(sdk.portal("GET", f"/computers/{first['id']}"))["sandbox_id"] == first["sandbox_id"]

    with MockComputer(api_key="pk_guarded") as guarded:
        other = Sdk(guarded.project())
        other.api_key = "pk_local"
        problem(other.portal("POST", "/control-token"), 401, "unauthorized")


def test_registering_is_repeatable_and_stays_in_its_project(sdk):
    computer_id = uuid7()
    problem(sdk.portal("GET", f"/computers/{computer_id}"), 404, "not-found")
    for _ in range(2):
        ok(sdk.portal("POST", "/computers", json={"computer_id": computer_id}))
    expected = {"computer_id": computer_id, "binding_revision": 0}
    assert ok(sdk.portal("GET", f"/computers/{computer_id}")) == expected

    sdk.api_key = "pk_local"
    problem(sdk.portal("GET", f"/computers/{computer_id}"), 404, "not-found")


@pytest.mark.parametrize(
    "malformed",
    ["x", "019B76DA-A800-7A3E-9787-B44E9FC2D951", "019b76da-a800-4a3e-9787-b44e9fc2d951"],
)
def test_an_id_must_be_a_lowercase_uuid7(sdk, malformed):
    for response in (
        sdk.portal("POST", "/computers", json={"computer_id": malformed}),
        sdk.portal("DELETE", f"/computers/{malformed}"),
        Computer(sdk, malformed).attach(),
    ):
        assert "UUIDv7" in problem(response, 422, "invalid-field")


def test_a_computer_keeps_its_persistence_mode(sdk):
    computer = Computer(sdk)
    ok(computer.attach())
    ephemeral = {"computer_id": computer.id, "persistence_mode": "ephemeral"}
    assert sdk.portal("POST", "/computers", json=ephemeral).status_code == 422
    assert Computer(sdk, computer.id, ephemeral=True, revision=1).attach().status_code == 422
    assert ok(sdk.portal("GET", f"/computers/{computer.id}"))["binding_revision"] == 1


def test_attaching_registers_and_raises_the_revision(sdk):
    computer = Computer(sdk)
    grant = ok(computer.attach("sbx-a"), 200)
    assert all(grant[name] for name in ("bind_token", "broker_grant", "key_assertion"))
    assert (grant["binding_revision"], grant["location"]) == (1, {"country": "US"})
    for name in ("bind_token_expires_at", "broker_grant_expires_at"):
        assert datetime.fromisoformat(grant[name]).timestamp() > time.time()

    ok(computer.attach("sbx-b"))
    expected = {"computer_id": computer.id, "binding_revision": 2, "sandbox_id": "sbx-b"}
    assert ok(sdk.portal("GET", f"/computers/{computer.id}")) == expected
    assert "key_assertion" not in ok(Computer(sdk, ephemeral=True).attach())


@pytest.mark.parametrize("location", [{"country": "JP"}, {"mode": "direct"}])
def test_the_location_comes_back_as_asked(sdk, location):
    assert ok(Computer(sdk).attach(location=location))["location"] == location


def test_a_lost_attach_is_resent_under_its_key(project, sdk):
    computer, headers = Computer(sdk), {"Idempotency-Key": "attach-1"}
    project.fault("computers.attach", "lose_response")
    with pytest.raises(CUT):
        computer.attach(headers=headers)

    first = ok(computer.attach(headers=headers))
    assert first["binding_revision"] == 1
    assert ok(computer.attach(headers=headers, expected_binding_revision=0)) == first


def test_a_wrong_revision_names_the_winner(sdk):
    computer, headers = Computer(sdk), {"Idempotency-Key": "attach-2"}
    ok(computer.attach("sbx-winner"))
    lost = computer.attach("sbx-loser", headers=headers, expected_binding_revision=0)
    assert lost.status_code == 412
    expected = {
        "type": "urn:pinesandbox:problem:binding-revision-conflict",
        "reason": "binding_revision_changed",
        "current_revision": 1,
        "current_binding_revision": 1,
        "current_sandbox_id": "sbx-winner",
    }
    assert expected.items() <= lost.json().items()
    assert ok(computer.attach(headers=headers))["binding_revision"] == 2


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("pk_computer", None),
        ("pk_computer", encode(b"short")),
        ("pk_computer", encode(bytes(32))),
        ("pk_computer", encode(b"k" * 32) + "="),
        ("pk_computer", "é" * 43),
        ("key_generation", None),
        ("key_generation", "1"),
        ("expected_binding_revision", -1),
        ("sandbox_id", ""),
        ("persistence_mode", "forever"),
        ("location", {}),
        ("location", {"country": "us"}),
        ("location", {"country": "US", "mode": "direct"}),
    ],
)
def test_a_bad_attach_names_the_field_and_registers_nothing(sdk, field, value):
    computer = Computer(sdk)
    assert field in problem(computer.attach(**{field: value}), 400, "invalid-field")
    problem(sdk.portal("GET", f"/computers/{computer.id}"), 404, "not-found")


def test_deleting_retires_the_id_and_releases_its_sandboxes(sdk):
    bound, unknown, pending = sdk.create(), Computer(sdk), Computer(sdk)
    sandboxes = [bound.sandbox, Handshake(pending, sdk.provision()).sandbox]
    for computer in (bound, unknown, pending, bound):
        ok(sdk.portal("DELETE", f"/computers/{computer.id}"), 204)
        problem(sdk.portal("GET", f"/computers/{computer.id}"), 404, "not-found")
        problem(computer.attach(), 404, "not-found")
        again = sdk.portal("POST", "/computers", json={"computer_id": computer.id})
        assert again.status_code == 422
    for sandbox in sandboxes:
        refusal(sandbox.control("GET"), 404)


def test_deleting_spares_another_computers_sandbox_that_it_tried_to_bind(sdk):
    owner, intruder = sdk.create(), Computer(sdk)
    Handshake(intruder, owner.sandbox)
    ok(sdk.portal("DELETE", f"/computers/{intruder.id}"), 204)
    assert owner.sandbox.read()["status"]["state"] == "Running"


def test_locations_and_policy(sdk):
    offered = ok(sdk.portal("GET", "/locations"))
    countries = [location["country"] for location in offered["locations"]]
    assert offered["locations"] == [{"country": country} for country in dict.fromkeys(countries)]
    assert offered["default_location"] in offered["locations"]
    assert ok(sdk.portal("GET", "/project-policy")) == {
        "max_concurrent_computers": None,
        "lifecycle": {"max_idle_timeout_seconds": 86400, "max_runtime_age_seconds": 604800},
    }
